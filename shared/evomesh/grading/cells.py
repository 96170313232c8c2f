"""Reads a correction that names cells or rows of a table, as in {"items[3].qty": 2}."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

from pydantic import JsonValue

from evomesh.answers.compare.fields import Fields, field_name, overlaid, path_named
from evomesh.answers.compare.tables import is_table, matched
from evomesh.answers.spec.fitting import JsonPath
from evomesh.errors import UserError

Changes = Mapping[JsonPath, JsonValue]


def stated_values(
    named: Fields, declared: Collection[str], above: JsonPath = ()
) -> Iterator[tuple[JsonPath, JsonValue]]:
    """Gives each value of a correction, with the place that it names."""
    for key, value in named.items():
        steps = path_named(key)
        path = (*above, *(steps if _has_row(steps) and key not in declared else (key,)))
        if isinstance(value, dict) and value:
            yield from stated_values(value, declared, path)
        else:
            yield path, value


def with_tables(
    named: Fields, answer: JsonValue, base: JsonValue, declared: Collection[str]
) -> JsonValue:
    """Spells out each table of which the correction names a part.

    Rows are numbered as the answer's grade numbers them. What is not named comes from `base`.
    """
    changes = dict(stated_values(named, declared))
    return _changed(changes, answer, base, ()) if any(map(_has_row, changes)) else named


def _changed(changes: Changes, answer: JsonValue, base: JsonValue, path: JsonPath) -> JsonValue:
    by_step = defaultdict[str | int, dict[JsonPath, JsonValue]](dict)
    for steps, value in changes.items():
        if not steps and len(changes) == 1:
            return value
        if not steps:
            raise UserError(f"reference: it gives {field_name(path):.80} whole, and a part too")
        by_step[steps[0]][steps[1:]] = value
    keys = {step: inner for step, inner in by_step.items() if isinstance(step, str)}
    is_list = isinstance(answer, list)
    if keys == by_step and not is_list:
        ours, theirs = (one if isinstance(one, dict) else {} for one in (answer, base))
        return {
            key: _changed(inner, ours.get(key), theirs.get(key), (*path, key))
            for key, inner in keys.items()
        }
    if keys or not (answer in (None, []) or is_table(answer)):
        what = "is a list, so name a row of it" if keys and is_list else "is no list of objects"
        raise UserError(f"reference: {field_name(path) or 'the answer':.80} {what}")
    rows = {number: (own, match) for number, own, match in matched(answer, base)}
    for number in sorted(map(int, by_step.keys() - rows.keys())):
        if number != len(rows):
            name = field_name((*path, number))
            raise UserError(f"reference: there is no {name:.80}; a new row would be [{len(rows)}]")
        rows[number] = None, None
    table: list[JsonValue] = []
    for number, (own, match) in rows.items():
        row: JsonValue = match
        if inner := by_step.get(number):
            row = overlaid(match or own, _changed(inner, own, match or own, (*path, number)))
        if row is not None:
            table.append(row)
    return table


def _has_row(path: JsonPath) -> bool:
    return any(isinstance(step, int) for step in path)
