"""The elements that several views share."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Iterable, Iterator

from nicegui import ui
from nicegui.events import GenericEventArguments
from pydantic import Field, ValidationError

from evomesh.data import Data
from evomesh.errors import Unavailable, UserError, explain
from evomesh_dashboard.address import Address

FIELD = "outlined dense stack-label"


class Press(Data):
    """A press of a button in a template."""

    act: str
    about: str = ""  # what the page was showing, which may be out of date by now
    number: int = 0
    typed: dict[str, str] = Field(default_factory=dict)  # the fields that were changed


@contextlib.contextmanager
def card(title: str, hint: str = "") -> Iterator[ui.element]:
    """Yields the end of its heading, which is the place for its controls."""
    with ui.element("section").classes("card"):
        with ui.element().classes("heading"):
            ui.label(title).classes("title")
            ui.label(hint).classes("hint")
            corner = ui.element().classes("beside")
        yield corner


def layout(kind: str) -> ui.element:
    return ui.element().classes(kind)


def field(label: str, placeholder: str = "") -> ui.input:
    return ui.input(label, placeholder=placeholder).props(FIELD)


def text_area(label: str, placeholder: str = "") -> ui.textarea:
    return ui.textarea(label, placeholder=placeholder).props(f"{FIELD} autogrow")


def text_filter(address: Address, name: str, label: str, kind: str = "search") -> ui.input:
    """A field whose text is kept in the address."""
    box = field(label).props(f"debounce=300 type={kind}").classes("picker")
    box.value = address.query.get(name, "")
    return box.on_value_change(lambda change: address.remember(**{name: change.value}))


def switch(address: Address, name: str, label: str) -> ui.checkbox:
    """A checkbox whose state is kept in the address."""
    box = ui.checkbox(label, value=name in address.query).props("dense")
    return box.on_value_change(lambda change: address.remember(**{name: int(change.value)}))


def list_filter(address: Address, name: str, label: str) -> "Picker":
    """A list whose choice is kept in the address."""
    picker = Picker(label, address.query.get(name))
    return picker.on_value_change(lambda change: address.remember(**{name: change.value}))


class Picker(ui.select):
    """A list that can be searched by typing, and whose options may grow while it is in use."""

    def __init__(self, label: str, value: str | None = None) -> None:
        first = [value] if value else []
        super().__init__(first, label=label, value=value or None, with_input=True, clearable=True)
        self.props("outlined dense options-dense behavior=menu").classes("picker")
        self._is_open, self.enabled = False, bool(first)  # with no options, typing finds nothing
        self.on("popup-show", lambda: setattr(self, "_is_open", True), args=[])
        self.on("popup-hide", lambda: setattr(self, "_is_open", False), args=[])
        self.on("keydown.enter", self._take_typed, js_handler="event => emit(event.target.value)")

    def _take_typed(self, event: GenericEventArguments) -> None:
        """Enter takes the option that was typed, if the text can mean no other."""
        typed = str(event.args).strip().lower()
        if len(meant := [one for one in self.options if typed and typed in one.lower()]) == 1:
            self.value = meant[0]
            self.run_method("hidePopup")

    def offer(self, options: Iterable[str]) -> None:
        """Adds options at the end, since the browser names a choice by its place in the list.

        An open list stays as it is, or it would lose its filter and move under the pointer.
        """
        grown = list(dict.fromkeys((*self.options, *options)))
        if grown != self.options and not (self._is_open and self.options):
            self.set_options(grown)
            self.enable()


def filled(**fields: ui.input) -> dict[str, str]:
    return {name: one.value for name, one in fields.items() if one.value and one.value.strip()}


def action(text: str, act: Callable[[], Awaitable[str | None]], look: str = "") -> ui.button:
    """A button that a double click presses once."""
    button = ui.button(text).props(f"no-caps unelevated {look}")
    press = _in_turn(lambda _: act())
    return button.on("click", press, js_handler="event => event.detail < 2 && emit({})")


def on_press(box: ui.element, act: Callable[[Press], Awaitable[str | None]]) -> None:
    """Handles the buttons in a box's markup. See static/forms.js."""
    handle = _in_turn(lambda event: act(Press.model_validate(event.args)))
    box.on("click", handle, js_handler="event => reportPress(event, emit)")


async def confirm(question: str, yes: str) -> bool:
    with ui.context.client, ui.dialog() as dialog, layout("card form question"):
        ui.label(question).classes("words")
        with layout("beside"):
            ui.button(yes, on_click=lambda: dialog.submit(True)).props("no-caps unelevated")
            ui.button("Cancel", on_click=dialog.close).props("no-caps flat")
    agreed = await dialog
    dialog.delete()
    return bool(agreed)


def _in_turn(
    act: Callable[[GenericEventArguments], Awaitable[str | None]],
) -> Callable[[GenericEventArguments], Awaitable[None]]:
    """Handles presses in order, drops repeats of a pending one, and shows receipts and refusals."""
    busy, pending = asyncio.Lock(), list[object]()

    async def handle(event: GenericEventArguments) -> None:
        if event.args in pending:
            return
        pending.append(event.args)
        with event.client:  # the view may be gone by the time that there is a reply
            try:
                async with busy:
                    if receipt := await act(event):
                        ui.notify(receipt, type="positive")
            except ValidationError as error:
                ui.notify(explain(error), type="negative")
            except (UserError, Unavailable) as refusal:
                ui.notify(str(refusal), type="negative", close_button=True, timeout=15_000)
            finally:
                pending.remove(event.args)

    return handle
