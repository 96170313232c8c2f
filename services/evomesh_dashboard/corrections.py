"""Turns what a reviewer pressed and typed into feedback."""

import json
from typing import NamedTuple

from pydantic import JsonValue

from evomesh.answers.compare.fields import FieldPath, field_name, leaves, overlaid
from evomesh.answers.parse.json_text import decoded
from evomesh.answers.spec.schemas import misfit
from evomesh.api.review import TaskDetails
from evomesh.errors import UserError
from evomesh.task import Feedback
from evomesh_dashboard.controls import Press


class AnswerField(NamedTuple):
    """One field of a JSON answer."""

    path: FieldPath
    value: JsonValue

    @property
    def name(self) -> str:
        return field_name(self.path)

    @property
    def text(self) -> str:
        if self.value is None or isinstance(self.value, str):
            return self.value or ""
        return json.dumps(self.value, ensure_ascii=False)


def fields_of(task: TaskDetails) -> list[AnswerField]:
    """Gives none unless the answer is an object. A field that it leaves out is there, as null."""
    answer = decoded(task.result.answer)
    if task.json_schema is None or not isinstance(answer, dict) or "tool_calls" in answer:
        return []
    declared = task.json_schema.get("properties")
    whole = (dict.fromkeys(declared) if isinstance(declared, dict) else {}) | answer
    return [AnswerField(*leaf) for leaf in leaves(whole)]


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


def _typed_answer(press: Press, task: TaskDetails) -> JsonValue:
    named: JsonValue = None
    for number, field in enumerate(fields_of(task)):
        if (text := press.typed.get(f"field{number}")) is not None:
            named = overlaid(named, _read_field(field, text.strip(), task))
    whole = press.typed.get("answer", "").strip()
    return named or (None if whole == task.result.answer else whole or None)


def _read_field(field: AnswerField, text: str, task: TaskDetails) -> JsonValue:
    """Gives an object with just this field. The schema decides whether 12 is text or a number."""
    readings: list[JsonValue] = [decoded(text), text] if text else [None, ""]
    if text and isinstance(field.value, str):
        readings.reverse()
    for key in reversed(field.path):
        readings = [{key: value} for value in readings]
    answer = decoded(task.result.answer)
    fitting = (one for one in readings if not misfit(overlaid(answer, one), task.json_schema))
    return next(fitting, readings[0])
