"""Turns the words that the tagger finds into a field's number or date, as the cases write it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date

import regex
from pydantic import JsonValue

from evomesh.answers.compare.fields import FieldPath
from evomesh.answers.parse.mentions import (
    DATE_NOTATIONS,
    NUMBER_NOTATIONS,
    Day,
    Meaning,
    meaning_of,
    mentions,
)

Value = str | float | None
Reading = Mapping[FieldPath, Mapping[Value, float]]  # the chances of each field's values

_YEAR = regex.compile(r"\b(?:19|20)\d\d\b")


@dataclass(frozen=True)
class Spelling:
    notations: tuple[str, ...]  # those that fit the cases best; a value must not hang on which
    places: int | None = None  # the decimals of a number that is written as a string
    year: int | None = None  # which every case has

    def values(self, text: str) -> dict[str, Value]:
        """Gives the value of each whole number or date in the text, by its words."""
        year = self.year if set(_YEAR.findall(text)) <= {str(self.year)} else None
        found: dict[str, set[Value]] = {}
        for notation in self.notations:
            for (start, end), meaning in mentions(text, notation):
                found.setdefault(text[start:end], set()).add(self._written(meaning, year))
        return {words: one.pop() for words, one in found.items() if len(one) == 1 and one != {None}}

    def words(self, value: JsonValue, text: str) -> JsonValue:
        """Gives the text's words for a value, or else the value."""
        return next((words for words, one in self.values(text).items() if one == value), value)

    def _written(self, meaning: Meaning, year: int | None) -> Value:
        if isinstance(meaning, Day):
            try:
                return date(meaning.year or year or 0, meaning.month, meaning.day).isoformat()
            except ValueError:
                return None
        if self.places is not None:
            written = f"{meaning:.{self.places}f}"
            return written if meaning_of(written) == meaning else None
        return int(meaning) if meaning == meaning.to_integral_value() else float(meaning)


def learn_spelling(cases: Sequence[tuple[str, JsonValue]]) -> Spelling:
    """Takes each case's text, and its value for the field."""
    years = {one.year for _, value in cases if isinstance(one := meaning_of(value), Day)}
    decimals = (len(value.partition(".")[2]) for _, value in cases if isinstance(value, str))
    places = None if years else max(decimals, default=None)
    year = next(iter(years)) if len(years) == 1 else None

    def hits(notation: str) -> int:
        spelling = Spelling((notation,), places, year)
        return sum(value in spelling.values(text).values() for text, value in cases)

    scores = {one: hits(one) for one in (DATE_NOTATIONS if years else NUMBER_NOTATIONS)}
    return Spelling(tuple(n for n in scores if scores[n] == max(scores.values())), places, year)
