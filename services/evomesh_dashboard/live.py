"""Keeps parts of a view current, for as long as the view is open and somebody can see it."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable

from nicegui import app, ui
from nicegui.elements.mixins.content_element import ContentElement

from evomesh.errors import Unavailable, UserError
from evomesh_dashboard.charts.look import Options
from evomesh_dashboard.rendering import render

Refresh = Callable[[], None]
PAGE_LENGTH = 48
RETRY_SECONDS = 2


def set_seen(seen: bool) -> None:
    app.storage.client["seen"] = seen


def set_narrow(narrow: bool) -> None:
    app.storage.client["narrow"] = narrow


def is_narrow() -> bool:
    return bool(app.storage.client.get("narrow"))


def is_seen() -> bool:
    """A closed tab's page lives on for a while, in case it reconnects."""
    return ui.context.client.has_socket_connection and bool(app.storage.client.get("seen", True))


class Markup(ContentElement, component="static/markup.js"):
    """A box for what a template renders."""

    def __init__(self, content: str = "") -> None:
        super().__init__(content=content)

    def update(self) -> None:
        if not self.is_deleted:  # a long action may outlast its view
            super().update()


def live(
    seconds: float,
    describe: Callable[[], Awaitable[str]],
    is_due: Callable[[], bool] = lambda: True,
) -> Refresh:
    """A box that shows the markup from `describe`. Returns a function that asks for it anew.

    One loop makes every call, so that none overlaps another or outlasts the view.
    """
    box, asked = Markup().classes("live"), asyncio.Event()

    async def take_turn() -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(RETRY_SECONDS if "stale" in box.classes else seconds):
                await asked.wait()
        if not (asked.is_set() or (is_seen() and is_due())):
            return
        asked.clear()
        try:
            box.content = await describe()
            box.classes(remove="stale")
        except UserError as refusal:
            box.content = render("frame/refusal", cause=refusal)
        except Unavailable as outage:  # what is shown stays, marked as old
            box.classes("stale")
            box.content = box.content or render("frame/refusal", cause=outage)

    asked.set()
    ui.timer(0, take_turn)
    return asked.set


def paged(seconds: float, describe: Callable[[int], Awaitable[tuple[str, int]]]) -> Refresh:
    """A live list that grows on request. `describe` shows so many items, and counts them all."""
    length = PAGE_LENGTH

    async def describe_page() -> str:
        markup, total = await describe(length)
        more.text, more.visible = f"Show more of {total:,}", total > length
        return markup

    def lengthen() -> None:
        nonlocal length
        length += PAGE_LENGTH
        refresh()

    refresh = live(seconds, describe_page)
    more = ui.button(on_click=lengthen).props("no-caps flat").classes("more")
    more.visible = False
    return refresh


class Chart:
    """Hidden while it has nothing to show, and redrawn only when that changes."""

    def __init__(self, name: str) -> None:
        self._box = ui.element().classes(f"chart {name}")
        self._chart: ui.echart | None = None
        self._shown: Options | None = None
        self.on_click: Callable[[str], object] = lambda name: None

    def show(self, options: Options | None, height: int | None = None) -> None:
        if options == self._shown or self._box.is_deleted:
            return
        self._shown = options
        if height:
            self._box.style(f"--height: {height}px")
        if options is None:
            self._box.clear()
            self._chart = None
        elif self._chart is None:
            with self._box:
                self._chart = ui.echart(options, on_click=lambda at: self.on_click(at.name or ""))
        else:
            self._chart.options.update(options)

    def overlay(self, series: Options) -> None:
        """Changes one series in the browser, without sending the others again."""
        if self._chart:
            self._chart.run_chart_method("setOption", {"series": [series]})
