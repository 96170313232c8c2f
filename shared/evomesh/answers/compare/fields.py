"""Compares JSON answers field by field. Objects and tables are opened at any depth."""

import json
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from functools import reduce

from pydantic import JsonValue

from evomesh.answers.compare.sameness import json_difference
from evomesh.answers.compare.tables import cells, is_table, matched
from evomesh.answers.spec.fitting import JsonPath

Fields = dict[str, JsonValue]
FieldPath = tuple[str, ...]

_QUOTED = r'"(?:[^"\\]|\\.)*+"'
_ROW = re.compile(rf"({_QUOTED})|\[\d*\]")
_BEFORE_ROW = re.compile(rf'(?:{_QUOTED}|(?!\[\d*\])[^"])*+')
_STEP = re.compile(rf'({_QUOTED})|\[(\d{{1,9}})\]|((?:(?!\[\d{{1,9}}\])[^."])++)')
_SPECIAL = re.compile(r'[."]|\[\d*\]')


def field_name(path: JsonPath) -> str:
    """Names a field, as in customer.name or items[3].qty. A key that reads as such is quoted."""

    def written(step: str | int) -> str:
        if isinstance(step, int):
            return f"[{step}]"
        return f".{json.dumps(step, ensure_ascii=False) if _SPECIAL.search(step) else step}"

    return "".join(map(written, path)).removeprefix(".")


def path_named(name: str) -> JsonPath:
    """Reads what `field_name` writes. Any other text is one key."""
    with suppress(ValueError):
        steps = _STEP.findall(name)
        path = tuple(int(row) if row else key or json.loads(quoted) for quoted, row, key in steps)
        if field_name(path) == name:
            return path
    return (name,)


def column_of(name: str) -> str:
    """Names a cell without its row, as in items[].qty. Any other field keeps its name."""
    return _ROW.sub(lambda found: found[1] or "[]", name)


def part_of(name: str) -> str:
    """Names the table that holds a cell. Any other field keeps its name."""
    return found[0] if (found := _BEFORE_ROW.match(name)) else name


def grouped(grades: Mapping[str, bool], group: Callable[[str], str]) -> dict[str, bool]:
    """Tells whether all the fields of each group are right."""
    wrong = {group(name) for name, right in grades.items() if not right}
    return {name: name not in wrong for name in map(group, grades)}


def leaves(fields: Fields, above: FieldPath = ()) -> Iterator[tuple[FieldPath, JsonValue]]:
    """Gives each field that holds no others, with its value."""
    for key, value in fields.items():
        if isinstance(value, dict) and value:
            yield from leaves(value, (*above, key))
        else:
            yield (*above, key), value


def field_grades(
    reference: JsonValue, answer: JsonValue, declared: Collection[str]
) -> dict[str, bool]:
    """Tells whether each field is right, but for a `declared` one that the reference omits."""
    graded = _grades(reference, answer, declared, ())
    return {field_name(path): right for path, right in graded if path}


def has_fields(value: JsonValue) -> bool:
    return (isinstance(value, dict) and bool(value)) or is_table(value)


def _grades(
    expected: JsonValue, given: JsonValue, declared: Collection[str], path: JsonPath
) -> Iterator[tuple[JsonPath, bool]]:
    if isinstance(expected, dict) and expected:
        own = given if isinstance(given, dict) else {}
        for key, inner in expected.items():
            for at, right in _grades(inner, own.get(key), declared, (*path, key)):
                yield at, right and own is given
        for key, value in own.items():
            if key not in expected and key not in declared and value is not None:
                yield (*path, key), False
    elif is_table(expected) or (is_table(given) and expected in (None, [])):
        if not is_table(given):
            yield path, False
        for number, row, match in matched(given, expected):
            if row is None or match is None:
                yield from ((at, False) for at, _ in cells(row or match, (*path, number)))
            else:  # a reference's row is whole
                yield from _grades(match, row, (), (*path, number))
    else:
        yield path, json_difference(expected, given) is None


def overlaid(answer: JsonValue, named: JsonValue) -> JsonValue:
    """Returns the answer, with the named fields in place of its own."""
    if isinstance(answer, dict) and isinstance(named, dict) and named:
        return answer | {key: overlaid(answer.get(key), value) for key, value in named.items()}
    return named


def with_leaves(answer: JsonValue, values: Mapping[FieldPath, JsonValue]) -> JsonValue:
    """Returns the answer, with these values at their paths."""
    for path, value in values.items():
        named: JsonValue = reduce(lambda inner, key: {key: inner}, reversed(path), value)
        answer = overlaid(answer, named)
    return answer
