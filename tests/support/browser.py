"""The machine's own Chromium, driven by Playwright."""

import contextlib
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.pools import until

NAMES = ("chromium", "chromium-browser")
# Chromium would otherwise call its maker's servers.
FLAGS = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)
DESKTOP = {"viewport": {"width": 1360, "height": 820}}
PHONE = {"viewport": {"width": 390, "height": 780}, "is_mobile": True, "has_touch": True}
GO_TO = """hash => {
    if (location.hash != hash) document.querySelector(".view > *").dataset.old = "";
    location.hash = hash;
}"""
OFF_SCREEN = """() => [...document.querySelectorAll("nav a, .card, td, button, canvas")]
    .filter((one) => !one.closest(".pinned") && one.getBoundingClientRect().right > screen.width)
    .map((one) => one.outerHTML.slice(0, 80))"""


@contextlib.contextmanager
def chromium():
    program = next(filter(None, map(shutil.which, NAMES)), None)
    if program is None:
        pytest.skip("the dashboard's tests need chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


@contextlib.contextmanager
def open_tab(browser, link, device=DESKTOP):
    """Its `mishaps` are the page's errors, and whatever it asks of another host."""
    with browser.new_page(**device) as tab:
        tab.mishaps, home = [], (link.partition("#")[0], "data:")
        tab.on("pageerror", lambda error: tab.mishaps.append(error))
        tab.on("request", lambda sent: sent.url.startswith(home) or tab.mishaps.append(sent.url))
        tab.goto(link)
        expect(tab.locator(".view > *").first).to_be_attached()
        yield tab
        assert tab.mishaps == []


def visit(page, path):
    """Waits for the old view to go, since it may have the same tab and the same buttons."""
    page.evaluate(GO_TO, f"#/{path}")
    expect(page.locator("[data-old]")).to_have_count(0)
    name = path.partition("?")[0].partition("/")[0].title()
    expect(page.locator("nav [aria-current]")).to_have_text(name)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def assert_fits(page):
    with contextlib.suppress(AssertionError):  # a chart or a notice may still be on its way
        until(lambda: not page.evaluate(OFF_SCREEN), seconds=10)
    assert page.evaluate(OFF_SCREEN) == []
