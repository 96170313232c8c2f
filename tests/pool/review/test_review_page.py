"""A reviewer's work in real Chromium, on a desktop and on a phone, with 100,000 tasks stored."""

import json
import re
import time

import pytest
from playwright.sync_api import expect

from tests.support.browser import PHONE, assert_fits, open_tab, press, visit
from tests.support.pools import until
from tests.support.stored_tasks import store_copies
from tests.support.tenants import as_tenant, make_token
from tests.support.tickets import EXAMPLES, ORDER, ORDERS, ROUTING, TOPICS

pytestmark = pytest.mark.slow
STORED = 100_000
MARKER = "Zanzibar"  # in every other tenant's text

AS_THE_NEXT_APPEARS = """() => new MutationObserver((_, watch) => {
    watch.disconnect();
    document.querySelector("[data-act=accept]").click();
    for (const key of "a refund") {
        document.body.dispatchEvent(new KeyboardEvent("keydown", {key, bubbles: true}));
    }
}).observe(document.querySelector(".review .live"), {childList: true})"""
KEY_DELAYS = """([letter, glance]) => {
    const wait = (window.realTimeout ??= setTimeout);
    const delays = {[NEXT_LETTER_MS]: letter, [GLANCE_MS]: glance};
    window.setTimeout = (then, ms, ...rest) => wait(then, delays[ms] ?? ms, ...rest);
}"""
DOUBLE_TAP = """() => [1, 2].forEach(() => {
    document.body.dispatchEvent(new KeyboardEvent("keydown", {key: "a", bubbles: true}));
})"""


@pytest.fixture(scope="module")
def acme(pool):
    """The reviewer's tenant."""
    own = as_tenant(pool, "acme")
    own.post("/v1/cases", {"cases": EXAMPLES})
    texts = [f"Hi, {texts[0]} again" for texts in TOPICS.values()]
    store_copies(pool, [own.solve(text, **ROUTING)["id"] for text in texts], STORED)
    for other in (pool, as_tenant(pool, "rival")):
        other.solve(f"Hi from {MARKER}", id="theirs", **ROUTING | {"niche": MARKER})
    return own


@pytest.fixture(scope="module")
def own_link(pool, link, acme):
    return f"{link.partition('#')[0]}#key={make_token(pool, 'maria', 'review', 'acme')}"


@pytest.fixture(scope="module")
def page(browser, own_link):
    with open_tab(browser, own_link) as tab:
        yield tab


def on_show(page):
    """Reads the answer's id, and takes as long as the page allows for a glance."""
    expect(page.locator(".judging:not(.unread)")).to_be_visible()
    return page.locator(".task-id").inner_text()


def reviewed(page, count):
    expect(page.locator(".reviewed")).to_have_text(str(count))


def label_of(acme, task_id):
    return until(lambda: acme.get(f"/v1/tasks/{task_id}/details")["label"])


def test_fifty_answers_take_no_mouse_and_no_page_load(page, acme):
    expect(page.locator(".cases li").first).to_be_visible()
    page.evaluate("window.samePage = true")
    page.evaluate(KEY_DELAYS, [0, 0])  # until the next reload
    wanted = {}
    for number in range(50):
        task_id, answer = on_show(page), page.locator(".answer").inner_text()
        if number % 10 == 3:
            answer = page.locator(".alternatives .words").first.inner_text()
            page.keyboard.press("1")
        elif number % 10 == 7:
            answer = "login_problem"
            page.keyboard.type("elogin pro\n")
        else:
            page.keyboard.press("a")
        reviewed(page, number + 1)
        wanted[task_id] = answer
    assert len(wanted) == 50 and page.evaluate("window.samePage")
    assert {task_id: label_of(acme, task_id) for task_id in wanted} == wanted
    given = acme.get("/v1/cases", limit=1)["cases"][0]
    assert (given["source"], given["given_by"]) == ("feedback", "maria")

    page.keyboard.press("u")
    reviewed(page, 49)
    assert on_show(page) == task_id
    assert acme.get(f"/v1/tasks/{task_id}/details")["label"] is None


def test_two_quick_presses_judge_only_the_answer_that_was_seen(page, acme):
    page.reload()
    seen, before = on_show(page), acme.get("/v1/review")["waiting"]["tickets"]
    page.evaluate("[1, 2].forEach(() => document.querySelector('[data-key=a]').click())")
    reviewed(page, 1)
    following = on_show(page)
    acme.tell(following, reward=0)
    page.keyboard.press("a")
    expect(page.locator(".last")).to_contain_text("acme-admin came first")
    assert label_of(acme, seen)
    assert acme.get(f"/v1/tasks/{following}/details")["feedback"][0]["reward"] == 0
    assert acme.get("/v1/review")["waiting"]["tickets"] == before - 2


def test_typing_a_double_tap_and_a_held_key_judge_nothing_unseen(page):
    page.reload()
    first, keys = on_show(page), page.keyboard
    page.evaluate(KEY_DELAYS, [60_000, None])  # a busy machine types slowly
    for words in ("card arrival", "atm swallowed it", "1 was wrong"):
        keys.type(words)
        expect(page.locator(".label-search")).to_have_value(words)
        keys.press("Escape")
    assert on_show(page) == first
    reviewed(page, 0)

    page.evaluate(KEY_DELAYS, [None, None])
    page.evaluate(DOUBLE_TAP)
    reviewed(page, 1)
    on_show(page)
    page.evaluate(AS_THE_NEXT_APPEARS)
    keys.down("a")
    reviewed(page, 2)
    on_show(page)
    keys.down("a")  # it repeats
    keys.up("a")
    following = on_show(page)
    expect(page.locator(".label-search")).to_have_value("")
    keys.press("s")
    expect(page.locator(".last")).to_contain_text("Skipped")
    assert on_show(page) != following
    reviewed(page, 2)


def test_json_is_corrected_by_field_each_with_the_type_that_its_schema_wants(page, acme):
    task_id = acme.solve("Three kettles for Ada, 10115 Berlin", **ORDERS)["id"]
    visit(page, "review?niche=orders")
    assert on_show(page) == task_id
    page.keyboard.type("e")
    page.keyboard.press("Tab")
    page.get_by_label("count").fill("many")
    page.keyboard.press("Enter")
    expect(page.get_by_text("does not fit the schema")).to_be_visible()
    page.get_by_label("customer.postcode").fill("10115")
    page.get_by_label("count").fill("3")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Nothing needs review")).to_be_visible()
    corrected = ORDER | {"count": 3, "customer": {"name": "Ada", "postcode": "10115"}}
    assert json.loads(label_of(acme, task_id)) == corrected

    visit(page, f"tasks/{task_id}")
    page.get_by_label("item").focus()
    page.keyboard.press("Tab")
    page.keyboard.type("4")
    page.get_by_label("Set to null").check()
    page.get_by_label("gift").select_option("true")
    page.get_by_label("gift").press("Enter")
    press(page, "Replace it")
    expect(page.locator(".history li")).to_have_count(2)
    [latest] = acme.get(f"/v1/tasks/{task_id}/details")["feedback"][0]["references"]
    assert json.loads(latest) == corrected | {"count": 4, "customer": None, "gift": True}


def test_search_finds_the_oldest_task_pages_and_outlasts_back_and_a_reload(page):
    visit(page, "tasks")
    rows = page.locator(".found .gist a")
    page.get_by_label("Id or words").fill("(order 1)")
    expect(page).to_have_url(re.compile("text="))
    page.get_by_label("Id or words").fill("old-12345")
    expect(rows).to_have_text([re.compile(r"\(order 12345\)")])
    rows.click()
    expect(page.locator(".asked")).to_contain_text("(order 12345)")
    page.go_back()
    expect(rows).to_have_count(1)
    page.reload()
    expect(page.get_by_label("Id or words")).to_have_value("old-12345")

    page.get_by_label("Id or words").fill("password old-1")
    expect(rows.first).to_contain_text("(order 19998)")
    page.get_by_role("link", name="Older").click()
    expect(rows.first).to_contain_text("(order 19798)")
    page.get_by_label("To", exact=True).fill(time.strftime("%Y-%m-%d", time.localtime(0)))
    expect(page.get_by_text("No task matches")).to_be_visible()


def test_review_token_opens_its_own_tenant_and_nothing_of_the_admins(browser, own_link, pool):
    heard = []
    with open_tab(browser, own_link) as tab:
        tab.on("websocket", lambda line: line.on("framereceived", lambda x: heard.append(x)))
        tab.reload()
        expect(tab.locator("nav a")).to_have_text(["Review", "Tasks", "Jobs"])
        for path, words in {
            "tasks/theirs": "No task has the id",
            f"tasks?text={MARKER[:4]}&tenant=rival": "No task matches",
            "jobs": "was answered as",
        }.items():
            visit(tab, path)
            expect(tab.get_by_text(words)).to_be_visible()
        tab.goto(f"{own_link.partition('#')[0]}?tenant=rival#/tasks/theirs")
        expect(tab.get_by_text("That link is for the tenant rival")).to_be_visible()
        expect(tab).to_have_url(re.compile(r"\?tenant=acme#/review$"))
        tab.evaluate("location.hash = '#/pool/a01'")
        expect(tab).to_have_url(re.compile("#/review$"))
        expect(tab.locator(".task-id")).to_be_visible()
        assert any("(order " in frame for frame in heard)
        assert not any(MARKER in frame for frame in heard)

        press(tab, "Sign out")
        for name, role, words in (("shop", "app", "an app's token"), ("temp", "review", "waiting")):
            tab.get_by_label("Token").fill(make_token(pool, name, role, "acme"))
            press(tab, "Sign in")
            expect(tab.get_by_text(words)).to_be_visible()
        pool.http.delete("/v1/tokens/temp").raise_for_status()
        expect(tab.get_by_text("You are not signed in")).to_be_visible()


def test_operators_link_opens_the_tenant_that_it_was_copied_from(browser, link, acme):
    acme.solve("Hi from Acme", id="theirs", **ROUTING)
    with open_tab(browser, link) as tab:
        visit(tab, "tasks/theirs")
        default = tab.url
        tab.get_by_role("combobox", name="Tenant").fill("acme")
        tab.get_by_role("option", name="acme").click()
        copied = tab.get_by_role("link", name="Hi from Acme").evaluate("link => link.href")
        for address, words in ((default, MARKER), (copied, "Acme")):
            tab.goto(address)
            expect(tab.locator(".prompt")).to_have_text(f"Hi from {words}")


def test_phone_shows_the_text_the_answer_and_its_buttons_without_scrolling(browser, own_link, acme):
    with open_tab(browser, own_link, PHONE) as phone:
        first = on_show(phone)
        for part in (".prompt", ".answer", "[data-act=accept]", "[data-act=alternative]"):
            expect(phone.locator(part).first).to_be_in_viewport(ratio=1)
        assert_fits(phone)
        phone.evaluate("document.querySelector('.buttons').scrollIntoView()")
        expect(phone.locator(".prompt")).to_be_in_viewport(ratio=1)
        phone.locator(".labels").get_by_text("refund_request").tap()
        reviewed(phone, 1)
        assert phone.evaluate("scrollY") == 0
        assert label_of(acme, first) == "refund_request"
        phone.get_by_role("button", name="Undo").tap()
        reviewed(phone, 0)
        phone.get_by_role("button", name="Skip").tap()
        expect(phone.locator(".task-id")).not_to_have_text(first)
        phone.get_by_role("link", name="Tasks").tap()
        expect(phone.locator(".found .gist").first).to_be_in_viewport()
        assert_fits(phone)
