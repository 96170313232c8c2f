"""A table is a list of objects. Its rows are matched with another's, and its cells are fields."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import count
from typing import TypeGuard, cast

from pydantic import JsonValue

from evomesh.answers.compare.alignment import Pair, aligned
from evomesh.answers.compare.sets import SortedSet
from evomesh.answers.schema.validator import canonical
from evomesh.answers.spec.fitting import JsonPath

Row = dict[str, JsonValue]


def is_table(value: object) -> TypeGuard[list[JsonValue]]:
    return isinstance(value, list) and bool(value) and all(isinstance(r, dict) for r in value)


def rows_of(value: JsonValue) -> list[Row]:
    """Gives a table's rows in the order in which they were written. Anything else has none."""
    if not is_table(value):
        return []
    return cast(list[Row], value.as_written if isinstance(value, SortedSet) else value)


def contents(row: Row) -> set[Hashable]:
    return {(path, canonical(value)) for path, value in cells(row) if value is not None}


def paired(ours: Sequence[Row], theirs: Sequence[Row], *, any_order: bool) -> list[Pair]:
    return aligned([*map(contents, ours)], [*map(contents, theirs)], any_order=any_order)


def matched(answer: JsonValue, other: JsonValue) -> Iterator[tuple[int, Row | None, Row | None]]:
    """Gives each row's number in the answer, the row, and its match in the other table.

    The rows that the answer lacks are numbered on from its last.
    """
    ours, theirs = rows_of(answer), rows_of(other)
    any_order = isinstance(answer, SortedSet) or isinstance(other, SortedSet)
    further = count(len(ours))
    for i, j in paired(ours, theirs, any_order=any_order):
        match = None if j is None else theirs[j]
        yield (next(further), None, match) if i is None else (i, ours[i], match)


def cells(value: JsonValue, path: JsonPath = ()) -> Iterator[tuple[JsonPath, JsonValue]]:
    """Gives each value that holds no fields and no rows."""
    if isinstance(value, dict) and value:
        for key, inner in value.items():
            yield from cells(inner, (*path, key))
    elif is_table(value):
        for number, row in enumerate(rows_of(value)):
            yield from cells(row, (*path, number))
    else:
        yield path, value


def counterparts(
    answer: JsonValue, other: JsonValue, path: JsonPath = ()
) -> Iterator[tuple[JsonPath, JsonValue]]:
    """Gives the other answer's value for each of this one's cells, unless it lacks the row."""
    if isinstance(answer, dict) and answer:
        theirs = other if isinstance(other, dict) else {}
        for key, inner in answer.items():
            yield from counterparts(inner, theirs.get(key), (*path, key))
    elif is_table(answer):
        for number, row, match in matched(answer, other):
            if row is not None and match is not None:
                yield from counterparts(row, match, (*path, number))
    else:
        yield path, other
