"""Turns what a reviewer pressed and typed into feedback."""

import json
from collections.abc import Iterable, Mapping
from functools import reduce

from pydantic import JsonValue

from evomesh.answers.compare.fields import Fields, overlaid
from evomesh.answers.parse.json_text import decoded
from evomesh.answers.spec.partial import partial_violation
from evomesh.answers.spec.schemas import Schema
from evomesh.api.review import TaskDetails
from evomesh.errors import UserError
from evomesh.task import Feedback
from evomesh_dashboard.answer_fields import AnswerField, answer_fields, means_null
from evomesh_dashboard.controls import Press


def fields_of(task: TaskDetails) -> list[AnswerField]:
    """Gives none unless the answer is an object or a table. Earlier corrections are in them."""
    answer, standing = decoded(task.result.answer), _standing(task)
    is_call = any(isinstance(one, dict) and "tool_calls" in one for one in (answer, standing))
    if (
        task.json_schema is None
        or is_call
        or isinstance(answer, dict) != isinstance(standing, dict)
    ):
        return []
    return answer_fields(standing, task.json_schema)


def feedback_from(press: Press, task: TaskDetails) -> Feedback:
    comment = press.typed.get("comment", "").strip() or None
    typed = _typed_answer(press, task)
    match press.act:
        case "accept" if typed is not None:
            raise UserError("You have typed another answer. Send it, or take it out to accept.")
        case "accept":
            return Feedback(reward=1, comment=comment)
        case "reject":
            return Feedback(reward=0, reference=typed, comment=comment)
        case "alternative":
            typed = task.result.alternatives[press.number].answer
        case "choice":
            typed = task.choices[press.number]
    if typed is None:
        raise UserError("Change the answer first, or accept it as it is.")
    return Feedback(reference=typed, comment=comment)


def _standing(task: TaskDetails) -> JsonValue:
    standing = decoded(task.standing_answer)
    is_label = task.standing_answer == task.label  # feedback may name only some fields
    return standing if is_label else overlaid(decoded(task.result.answer), standing)


def _typed_answer(press: Press, task: TaskDetails) -> JsonValue:
    fields = fields_of(task)
    if fields and not fields[0].path:  # as text, since a list would be several right answers
        table = _edited(fields[0], press.typed, task.json_schema)
        return None if table == fields[0].value else json.dumps(table, ensure_ascii=False)
    if edits := _edits(fields, press.typed, task.json_schema):
        # New feedback replaces the old, so it must name again all that the old put right.
        answer, wanted = decoded(task.result.answer), overlaid(_standing(task), edits)
        lenders = (answer, *(overlaid(answer, decoded(one)) for one in task.references))
        named: list[JsonValue] = [edits, *filter(None, (_changes(one, wanted) for one in lenders))]
        return reduce(overlaid, named)
    whole = press.typed.get("answer", "").strip()
    return None if whole == task.standing_answer else whole or None


def _edits(
    fields: Iterable[AnswerField], typed: Mapping[str, str], schema: Schema | None
) -> Fields:
    edits: Fields = {}
    for field in fields:
        if field.inner and field.key not in typed:
            if inner := _edits(field.inner, typed, schema):
                edits[str(field.path[-1])] = inner
        elif (value := _edited(field, typed, schema)) != field.value:
            edits[str(field.path[-1])] = value
    return edits


def _edited(field: AnswerField, typed: Mapping[str, str], schema: Schema | None) -> JsonValue:
    """Gives the value of a box, or a table as its cells now stand."""
    rows = [
        overlaid(row.value, cells) if (cells := _edits(row.inner, typed, schema)) else row.value
        for row in field.rows
        if row.key not in typed  # a row's own control removes it
    ]
    is_changed = rows != [row.value for row in field.rows]
    if field.key in typed and is_changed:
        raise UserError("Change the table or its JSON, but not both.")
    if field.key in typed:
        return _read(field, typed[field.key].strip(), schema)
    return [row for row in rows if row is not None] if is_changed else field.value


def _read(field: AnswerField, text: str, schema: Schema | None) -> JsonValue:
    """Reads what a field's control sent. The schema decides whether 12 is text or a number."""

    def fits(value: JsonValue) -> bool:
        if any(isinstance(step, int) for step in field.path):  # its row may not be whole yet
            wanted = {"string"} if isinstance(value, str) else field.types - {"string", "null"}
            return not field.types or bool(wanted & field.types)
        for key in reversed(field.path):
            value = {str(key): value}
        return not partial_violation(value, schema)

    if field.options:
        return field.options[int(text)]
    if field.inner or not text or means_null(text):  # an object's only control sets it to null
        if text and not field.nullable:
            raise UserError(f'{field.name} cannot be null. For the word, type "null" in quotes.')
        return None if field.nullable or not fits("") else ""
    readings = [decoded(text), text]
    if isinstance(field.value, str) and not means_null(text.strip('"')):
        readings.reverse()
    return next(filter(fits, readings), readings[0])


def _changes(old: JsonValue, new: JsonValue) -> JsonValue:
    """Gives the fields that make `new` of `old`. One that is gone is null."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    changed = (key for key in old | new if old.get(key) != new.get(key))
    changes = {key: _changes(old.get(key), new.get(key)) for key in changed}
    return {key: one for key, one in changes.items() if one != {} or new[key] == {}}
