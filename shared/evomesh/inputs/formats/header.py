"""Finds which of a table's top rows is its header."""

from collections.abc import Sequence
from typing import NamedTuple

from evomesh.inputs.columns import header_strength
from evomesh.inputs.layout import Layout

TOP_ROWS = 20  # how far down a header is looked for


class Cells(NamedTuple):
    line: int
    texts: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.texts))


def known_header(top: Sequence[Cells], layout: Layout) -> Cells | None:
    """Finds the first row that names the prompt's column, if what is above it could be a title."""
    for index, row in enumerate(top):
        strength, above = header_strength(row.texts, layout), top[:index]
        # Under a header of unknown names, a cell of data may well read "question".
        stands_out = all(title.filled < max(row.filled, 2) for title in above)
        if strength > 1 or (strength and (stands_out or row.line > above[-1].line + 1)):
            return _past_titles(top[index:], layout)
    return None


def likely_header(top: Sequence[Cells]) -> Cells:
    """Guesses a header with no known name, only to tell the user which columns there are."""
    lower_half = top[len(top) // 2 :]
    is_table = all(row.filled > 1 for row in lower_half)
    return next(row for row in top if row.filled > 1 or not is_table)


def _past_titles(rows: Sequence[Cells], layout: Layout) -> Cells:
    """Skips a title or a row of groups that holds a known name, if the row below holds more."""
    best = 0
    for index, row in enumerate(rows[1:], start=1):
        title, between, below = rows[best], rows[best + 1 : index], rows[index + 1 : index + 2]
        strength = header_strength(row.texts, layout)
        gain = strength - header_strength(title.texts, layout)
        is_equal = gain == 0 and not between and (strength > 1 or row.filled > title.filled)
        # In a file of one column, a prompt with commas can look like a row of names.
        heads_table = any(len(first.texts) > 1 for first in below)
        if (gain > 0 or is_equal) and heads_table and all(note.filled < 2 for note in between):
            best = index
    return rows[best]
