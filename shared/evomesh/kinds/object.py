"""A JSON value. Objects and tables are graded and merged by their fields and cells."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from statistics import fmean

from pydantic import JsonValue

from evomesh.answers.compare.fields import (
    FieldPath,
    column_of,
    field_grades,
    grouped,
    has_fields,
    leaves,
    with_leaves,
)
from evomesh.answers.compare.majority import majority_by_field
from evomesh.answers.compare.sameness import json_difference
from evomesh.answers.compare.tables import is_table
from evomesh.answers.compare.values import comparable, spelt_alike
from evomesh.answers.parse.json_text import decoded, parse_json
from evomesh.answers.parse.tool_calls import calls_in
from evomesh.answers.spec.checks import fitted
from evomesh.answers.spec.closed import is_closed_schema
from evomesh.answers.spec.fitting import read_json
from evomesh.answers.spec.form import AnswerForm
from evomesh.answers.spec.grade import Grade
from evomesh.answers.spec.json_references import json_references
from evomesh.answers.spec.parts import Part, parts_in
from evomesh.answers.spec.schemas import Schema, declared_fields, misfit, nested_as_answer
from evomesh.kinds.kind import AnswerKind
from evomesh.task import GraderName, Task

MOST_NAME_CHARACTERS = 32_000  # the fields' names travel in the result, which is one message
MOST_CELL_CHARACTERS = 128_000  # of the cells' names; past these, the result names only columns


class Object(AnswerKind):
    name = "json"
    rank = 40
    request = 'Reply in JSON: {"answer": <the answer>}'
    reply_tokens = 100
    replies_in_json = is_json = True

    @classmethod
    def grader_for(cls, task: Task) -> GraderName | None:
        has_schema, references = task.json_schema is not None, task.references
        return "json" if has_schema or (references and all(map(_is_json, references))) else None

    @classmethod
    def form_for(cls, task: Task, grader: GraderName | None) -> AnswerForm | None:
        if task.json_schema is None and grader != "json":
            return None
        return AnswerForm(kind=cls.name, json_schema=task.json_schema)

    @property
    def schema(self) -> Schema | None:
        return self.form.json_schema

    def references(self, task: Task, grader: GraderName) -> tuple[str, ...]:
        return json_references(task.reference, self.schema, by_field=grader == "json")

    @property
    def reply_schema(self) -> Schema | None:
        return None if self.schema is None else nested_as_answer(self.schema)

    def as_reply(self, answer: str) -> str | None:
        with suppress(ValueError):
            return f'{{"answer": {self.read(answer)}}}'
        return None

    def read(self, reply: str, *, lenient: bool = False) -> str:
        return read_json(reply, self.schema, lenient=lenient)

    async def same(self, a: str, b: str) -> bool:
        return json_difference(self._value(a), self._value(b)) is None

    async def grade(self, answer: str, reference: str, grader: GraderName) -> Grade:
        if grader == "f1":
            return await super().grade(answer, reference, grader)
        by_field = grader == "json"  # whose reference may name only some fields
        expected = self._value(reference if by_field else self.read(reference, lenient=True))
        given = self._value(answer)
        if not (by_field and has_fields(expected)):
            path = json_difference(expected, given)
            detail = f"The answer differs from the reference at {path!s:.200}."
            return Grade.whole(path is None, detail)
        fields = field_grades(expected, given, declared_fields(self.schema))
        wrong = ", ".join(name for name, right in fields.items() if not right)
        detail = wrong and f"Wrong fields: {wrong:.200}."
        if sum(map(len, columns := grouped(fields, column_of))) > MOST_NAME_CHARACTERS:
            return Grade.whole(all(fields.values()), detail)
        named = columns if sum(map(len, fields)) > MOST_CELL_CHARACTERS else fields
        return Grade(reward=fmean(fields.values()), detail=detail, fields=named)

    def _value(self, answer: str) -> JsonValue:
        return comparable(parse_json(answer), self.schema)

    def merge(self, answers: Sequence[str], favourite: str) -> str | None:
        values = [parse_json(one) for one in (favourite, *answers)]
        if not all(isinstance(one, dict) or is_table(one) or one == [] for one in values):
            return None
        own, *votes = ({"": one} for one in spelt_alike(values, self.schema))
        merged = majority_by_field(votes, own)[""]
        return None if misfit(merged, self.schema) else json.dumps(merged, ensure_ascii=False)

    @property
    def parts(self) -> tuple[Part, ...]:
        return () if self.form.tools else parts_in(self.schema or {})

    def split(self, answer: str) -> dict[FieldPath, JsonValue]:
        """A declared field that the answer leaves out is null, and a set is sorted."""
        if calls_in(answer, self.form.tools):
            return {}
        whole = decoded(answer)
        values: dict[FieldPath, JsonValue]
        values = dict(leaves(whole)) if isinstance(whole, dict) else {(): whole}
        opened = {path[:end] for path in values for end in range(len(path))}
        for part in self.parts:
            above = [part.path[:end] for end in range(len(part.path))]
            if part.path in opened or any(values.get(path) for path in above):
                continue
            for path in above:  # an object that is null or empty
                values.pop(path, None)
            value = values.setdefault(part.path, None)
            if part.several and isinstance(value, list):
                value.sort(key=str)
        return values

    def join(self, values: Mapping[FieldPath, JsonValue]) -> str | None:
        whole = with_leaves({}, values)
        return fitted(_without_hollows(whole), self.schema) or fitted(whole, self.schema)

    @property
    def is_closed(self) -> bool:
        return not self.form.tools and is_closed_schema(self.schema)


def _is_json(text: str) -> bool:
    value = decoded(text.strip())
    # "[2, 7]" is as likely an interval, and as math it compares well either way.
    pair = isinstance(value, list) and [type(one) for one in value] == [int, int]
    return isinstance(value, dict | list) and not pair


def _without_hollows(value: JsonValue, *, inner: bool = False) -> JsonValue:
    """Makes a null of each inner object whose fields are all null."""
    if not isinstance(value, dict):
        return value
    fields = {key: _without_hollows(one, inner=True) for key, one in value.items()}
    return None if inner and fields and all(one is None for one in fields.values()) else fields


KIND = Object
