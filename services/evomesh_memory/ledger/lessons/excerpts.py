"""Shortens an example so that its text still supports its answer, or a model learns to invent."""

import json
from collections.abc import Iterator

from cachetools.func import ttl_cache
from pydantic import JsonValue

from evomesh.answers.compare.fields import has_fields
from evomesh.answers.compare.tables import is_table
from evomesh.answers.parse.json_text import decoded
from evomesh.answers.parse.mentions import Mentions, Span
from evomesh.answers.spec.form import AnswerForm
from evomesh.kinds.registry import kind_of
from evomesh.text import clipped

AROUND = 80  # characters on each side of a value, within its line
ROW_REACH = 300  # characters between the cells of one row
MOST_MISFITS = 20  # rows that are tried in vain


def excerpt(text: str, answer: str, form: AnswerForm, limit: int) -> tuple[str, str]:
    """Gives the example whole if it fits, or else passages and the fields that they support."""
    if max(len(text), len(answer)) <= limit:
        return text, answer
    if kind_of(form).is_json and not form.tools and has_fields(decoded(answer)):
        return _by_field(text, answer, frozenset(_listed(form.json_schema)), limit)
    shown, at = clipped(text, limit), text.find(answer)
    if at >= 0 and answer not in shown and not form.choices and len(answer) < limit // 4:
        # A long prompt often opens or closes with its question.
        edge, middle = limit // 4, max(at - limit // 8, 0)
        shown = " […] ".join((text[:edge], text[middle : middle + limit // 2 - 10], text[-edge:]))
    return shown, answer


@ttl_cache(maxsize=256, ttl=60)  # the next tasks are likely to be shown the same cases
def _by_field(text: str, answer: str, listed: frozenset[object], limit: int) -> tuple[str, str]:
    passages = _Passages(text, listed, limit)
    kept = passages.supported(decoded(answer))
    if not passages.spans and len(text) <= limit:
        return text, answer
    shown = passages.joined() if passages.spans else clipped(text, limit)
    return shown, json.dumps(kept, ensure_ascii=False) if kept else ""


class _Passages:
    def __init__(self, text: str, listed: frozenset[object], room: int) -> None:
        self.spans: set[Span] = set()
        self._text, self._mentions, self._room = text, Mentions(text), room
        self._listed = listed

    def supported(self, value: JsonValue) -> JsonValue:
        """Takes the passages for as many fields and rows as fit, and returns those."""
        if is_table(value):
            return self._rows(value)
        if not isinstance(value, dict):
            return value
        kept: dict[str, JsonValue] = {}
        for key in sorted(value, key=lambda key: is_table(value[key])):  # rows take what is left
            if has_fields(inner := value[key]):
                if some := self.supported(inner):
                    kept[key] = some
            elif all(found := self._places(inner)) and self._take(
                {key: inner}, [f[0] for f in found]
            ):
                kept[key] = inner
        return {key: kept[key] for key in value if key in kept}

    def _rows(self, rows: list[JsonValue]) -> list[JsonValue]:
        kept: list[JsonValue] = []
        after = misfits = 0
        for row in rows:
            assert isinstance(row, dict)
            places = {key: self._places(value) for key, value in row.items()}
            stated = {key: found for key, found in places.items() if all(found)}
            each = [one for found in stated.values() for one in found]
            rarest = min(each, key=len, default=[])
            anchor = next((at for at, _ in rarest if at >= after), rarest[0][0] if rarest else 0)
            near = [self._nearest(found, anchor) for found in each]
            some: JsonValue = {key: row[key] for key in stated}
            is_together = all(abs(at - anchor) <= ROW_REACH for at, _ in near)
            if near and is_together and self._take(some, near):
                kept.append(some)
                after = anchor + 1
            elif (misfits := misfits + 1) > MOST_MISFITS:
                break
        return kept

    def _nearest(self, spans: list[Span], anchor: int) -> Span:
        start, end = self._around((anchor, anchor))
        return min(spans, key=lambda span: (not start <= span[0] < end, abs(span[0] - anchor)))

    def _places(self, value: JsonValue) -> list[list[Span]]:
        """Gives the places of each value in it that could be invented, as a label cannot."""
        if isinstance(value, list | dict):
            inner = value.values() if isinstance(value, dict) else value
            return [found for one in inner for found in self._places(one)]
        is_label = value is None or isinstance(value, bool) or value in ("", *self._listed)
        return [] if is_label else [self._mentions.of(value)]

    def _take(self, fields: JsonValue, places: list[Span]) -> bool:
        spans = set(map(self._around, places)) - self.spans
        size = len(json.dumps(fields, ensure_ascii=False)) + sum(b - a + 5 for a, b in spans)
        if size > self._room:
            return False
        self._room -= size
        self.spans |= spans
        return True

    def _around(self, span: Span) -> Span:
        start, end = max(span[0] - AROUND, 0), span[1] + AROUND
        before, after = self._text.rfind("\n", start, span[0]), self._text.find("\n", span[1], end)
        return max(start, before + 1), min(end, len(self._text)) if after < 0 else after

    def joined(self) -> str:
        pieces, done = [], 0
        for start, end in [*sorted(self.spans), (len(self._text),) * 2]:
            gap = self._text[done:start]
            pieces += ["\n[…]\n" if gap.strip() else gap[:1], self._text[max(start, done) : end]]
            done = max(done, end)
        return "".join(pieces).strip()


def _listed(schema: object) -> Iterator[object]:
    """Gives the values of each enum and const in a schema."""
    if isinstance(schema, dict):
        values = schema.get("enum", [schema.get("const")])
        yield from (one for one in values if isinstance(one, str | int))
    if isinstance(schema, dict | list):
        for inner in schema.values() if isinstance(schema, dict) else schema:
            yield from _listed(inner)
