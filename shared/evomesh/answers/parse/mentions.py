"""Finds where a text states a value, also in another form: `1,249.50`, `two`, `14 March`."""

import re
from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

from pydantic import JsonValue

from evomesh.answers.parse.numbers import NUMBER_WORDS, plain_number

Span = tuple[int, int]  # of characters


class Day(NamedTuple):
    year: int | None
    month: int
    day: int


Meaning = Decimal | Day

NUMBER_NOTATIONS = ("1,000.5", "1.000,5")
DATE_NOTATIONS = ("dmy", "mdy")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?P<name>{'|'.join(_MONTHS)})(?:[a-z]{{0,5}}(?:ary|ch|il|e|y|st|t|ber))?(?![a-z])"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?(?![\d:])"
_YEAR = r"(?:(?:\.?,? ?|[-/])(?P<year>(?:19|20)\d\d|(?<=[-/])\d\d)(?![.,]?\d))?"
_DATES = [
    re.compile(pattern, re.IGNORECASE | re.ASCII)
    for pattern in (
        r"(?<!\d)(?P<year>\d{4})[-/.年](?P<month>\d\d?)[-/.月](?P<day>\d\d?)(?!\d)",
        r"(?<![\d/.-])(?P<first>\d\d?)[-/.](?P<second>\d\d?)(?:[-/.](?P<year>\d{4}|\d\d))?(?!\d)",
        rf"(?<!\d){_DAY}(?: of |\.? ?|[-/]){_MONTH}{_YEAR}",
        rf"\b{_MONTH}(?:\.? (?:the )?|[-/]){_DAY}{_YEAR}",
    )
]
_MINUS = r"(?:(?<![\w)])[-\u2212][$€£¥₹]?)?"
_NUMBERS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"{_MINUS}\d++(?:[.,'\u00a0\u202f]\d++)*+(?: (?:thousand|[mb]illion)\b)?",
        rf"{_MINUS}(?<![\d.,])\d{{1,3}}(?: \d{{3}}(?!\d))++(?:[.,]\d++)?",  # or several numbers
        rf"{_MINUS}(?<![\w.])\.\d++(?![.,]\d)",
        rf"\b(?:{'|'.join(NUMBER_WORDS)})\b",
    )
]
# Leading zeros, and the Swiss and Indian marks between groups of digits.
_NO_VALUE = re.compile(r"^0+(?=\d)|'|,(?=\d\d,\d\d)|(?<=,\d\d),(?=\d{3})")
_ISO_DAY = re.compile(r"(\d{4})-(\d\d)-(\d\d)")
_NUMERAL = re.compile(r"-?\d+(?:\.\d+)?")


def meaning_of(value: JsonValue) -> Meaning | None:
    """Reads an answer's value as a number or a date, if it is one."""
    if isinstance(value, str) and (day := _ISO_DAY.fullmatch(value)):
        return Day(*map(int, day.groups()))
    if isinstance(value, str):
        return plain_number(value) if _NUMERAL.fullmatch(value) else None
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    return Decimal(str(value)) if is_number else None


def unwrapped(text: str) -> str:
    """Joins a text's lines with single spaces."""
    return " ".join(filter(None, map(str.strip, text.split("\n"))))


def mentions(text: str, notation: str) -> Iterator[tuple[Span, Meaning]]:
    """Gives each of a text's numbers or dates, as this notation reads them."""
    is_date = notation in DATE_NOTATIONS
    for pattern in _DATES if is_date else _NUMBERS:
        for found in pattern.finditer(text):
            meaning = _day(found, notation) if is_date else _number(found[0], notation)
            if meaning is not None:
                yield found.span(), meaning


class Mentions:
    """Where one text states values, in any notation."""

    def __init__(self, text: str) -> None:
        self.text = text

    def of(self, value: JsonValue) -> list[Span]:
        """A number's sign or a date's year may go unsaid, and words may run over lines."""
        meaning = meaning_of(value)
        if isinstance(meaning, Day):
            return sorted({*self._days[meaning], *self._days[meaning._replace(year=None)]})
        if meaning is not None:
            return sorted(set(self._numbers[abs(meaning)]))
        if not (isinstance(value, str) and value.strip() and unwrapped(value) in self.unwrapped):
            return []
        words = re.compile(r"\s+".join(map(re.escape, value.split())))
        return [found.span() for found in words.finditer(self.text)]

    def states(self, value: JsonValue) -> bool:
        """Tells whether the value is one of the text's numbers or dates."""
        return meaning_of(value) is not None and bool(self.of(value))

    @cached_property
    def unwrapped(self) -> str:
        return unwrapped(self.text)

    @cached_property
    def _numbers(self) -> dict[Meaning, list[Span]]:
        return self._index(NUMBER_NOTATIONS)

    @cached_property
    def _days(self) -> dict[Meaning, list[Span]]:
        return self._index(DATE_NOTATIONS)

    def _index(self, notations: tuple[str, ...]) -> dict[Meaning, list[Span]]:
        index = defaultdict(list)
        for notation in notations:
            for span, meaning in mentions(self.text, notation):
                index[meaning if isinstance(meaning, Day) else abs(meaning)].append(span)
        return index


def _number(words: str, notation: str) -> Decimal | None:
    if notation == "1.000,5":
        words = words.translate(str.maketrans(",.", ".,"))
    return plain_number(_NO_VALUE.sub("", words))


def _day(found: re.Match[str], notation: str) -> Day | None:
    parts = found.groupdict()
    if "first" in parts:
        day, month = map(int, found.group("first", "second")[:: 1 if notation == "dmy" else -1])
    else:
        day = int(parts["day"])
        month = _MONTHS.index(parts["name"].lower()) + 1 if "name" in parts else int(parts["month"])
    year = int(parts["year"]) if parts["year"] else None
    if year is not None and year < 100:
        year += 2000 if year < 69 else 1900  # as POSIX reads it
    return Day(year, month, day) if 1 <= month <= 12 and 1 <= day <= 31 else None
