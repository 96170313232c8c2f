"""Prints to the terminal. What users and models wrote is never markup or control codes."""

import json
import re
import time
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from pydantic_core import to_jsonable_python
from rich.console import Console
from rich.table import Table
from rich.text import Text

from evomesh.text import clipped

T = TypeVar("T")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")

out = Console(markup=False, emoji=False, highlight=False)
aside = Console(markup=False, emoji=False, highlight=False, stderr=True)


def plain(text: str) -> str:
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str | None, width: int = 70) -> str:
    return clipped(" ".join((text or "").split()), width)


def when(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(moment))


def say(text: str, style: str = "", console: Console = out) -> None:
    console.print(Text(plain(text), style), soft_wrap=True)


def print_json(value: object) -> None:
    print(json.dumps(to_jsonable_python(value)))


def print_outcome(value: object, as_json: bool, news: str) -> None:
    if as_json:
        print_json(value)
    else:
        say(news)


def print_listing(
    items: Sequence[T], as_json: bool, headings: Sequence[str], row: Callable[[T], Sequence[object]]
) -> None:
    if as_json:
        print_json(items)
    else:
        print_table(headings, map(row, items))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=None, pad_edge=False)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*(Text(plain("" if cell is None else str(cell))) for cell in row))
    out.print(table)
