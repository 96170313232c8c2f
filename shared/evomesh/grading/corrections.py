"""Makes a whole right answer of an answer and the fields that it should have had."""

import json
from collections.abc import Sequence

from pydantic import JsonValue

from evomesh.answers.compare.fields import Fields, field_grades, overlaid
from evomesh.answers.compare.free_text import free_fields
from evomesh.answers.compare.values import comparable
from evomesh.answers.parse.json_text import decoded, parse_json
from evomesh.answers.parse.tool_calls import calls_in
from evomesh.answers.schema.time_limit import seconds_left, time_limit
from evomesh.answers.spec.fitting import mended
from evomesh.answers.spec.form import AnswerForm
from evomesh.answers.spec.key import AnswerKey
from evomesh.answers.spec.partial import stray_field, without_refused_nulls
from evomesh.answers.spec.schemas import Schema, declared_fields, misfit
from evomesh.errors import UserError
from evomesh.kinds.registry import kind_of
from evomesh.task import GraderName


@time_limit()
def whole_correction(
    correction: JsonValue,
    answer: str | None,
    form: AnswerForm,
    grader: GraderName | None,
    references: Sequence[str],
) -> JsonValue:
    """Completes a correction that names only the wrong fields, and so vouches for the rest.

    Where the task's own `references` name a field, they outrank the answer.
    """
    if not kind_of(form).is_json or grader not in (None, "json") or answer is None:
        return correction
    given, named, schema = parse_json(answer), decoded(correction), form.json_schema
    if calls_in(answer, form.tools) or calls_in(json.dumps(named), form.tools):
        return correction  # a call is right or wrong as a whole
    if isinstance(given, dict) and isinstance(named, list):  # several right answers
        return [whole_correction(one, answer, form, grader, references) for one in named]
    if not isinstance(named, dict):
        return correction
    whole = overlaid(given, named)
    problem = stray_field(named, schema, given) or misfit(
        without_refused_nulls(mended(whole, schema), schema), schema
    )
    if problem:
        raise UserError(f"reference: the corrected answer does not fit the schema ({problem})")
    if own := [one for one in map(parse_json, references) if isinstance(one, dict) and one]:
        declared = declared_fields(schema)
        nearest = min(own, key=lambda one: _wrong_fields(one, whole, schema, declared))
        whole = overlaid(overlaid(_lent(given, nearest, declared), nearest), named)
    return whole  # with its nulls, or the fields that they remove would go ungraded


@time_limit()
def with_unchecked(key: AnswerKey, stated: Sequence[JsonValue], form: AnswerForm) -> AnswerKey:
    """Notes the key's free text that the user has not `stated`, as no member need match it."""
    if key.grader != "json" or not kind_of(form).is_json:
        return key
    free = {
        name for one in key.references for name in free_fields(parse_json(one), form.json_schema)
    }
    for one in map(decoded, stated):
        for named in map(decoded, one if isinstance(one, list) else [one]):
            if isinstance(named, dict):
                free -= field_grades(named, None, ()).keys()
    return key.replace(unchecked=tuple(sorted(free)))


@time_limit()
def right_answers(key: AnswerKey, answer: str | None, form: AnswerForm) -> tuple[str, ...]:
    """Returns the references as agents may be shown them: whole, and valid."""
    if key.grader != "json":
        return () if key.is_custom else key.references
    schema = form.json_schema
    lends = kind_of(form).is_json and not calls_in(answer, form.tools)
    given = parse_json(answer) if answer and lends else None
    wholes = (_completed(parse_json(one), given, schema) for one in key.references)
    fitting = (one for one in wholes if not misfit(one, schema, lenient=True))
    return tuple(json.dumps(one, ensure_ascii=False) for one in fitting)


def _wrong_fields(
    reference: Fields, answer: JsonValue, schema: Schema | None, declared: frozenset[str]
) -> int:
    seconds_left()
    grades = field_grades(comparable(reference, schema), comparable(answer, schema), declared)
    return [*grades.values()].count(False)


def _completed(reference: JsonValue, answer: JsonValue, schema: Schema | None) -> JsonValue:
    """Fills the fields that the reference does not grade from the answer."""
    lent = _lent(answer, reference, declared_fields(schema))
    return without_refused_nulls(overlaid(lent, reference), schema)


def _lent(answer: JsonValue, reference: JsonValue, declared: frozenset[str]) -> JsonValue:
    if not (isinstance(answer, dict) and isinstance(reference, dict)):
        return answer
    return {
        key: _lent(value, reference.get(key), declared)
        for key, value in answer.items()
        if key in reference or key in declared
    }
