"""Makes a whole right answer of an answer and the fields that it should have had."""

import json
from collections.abc import Sequence

from pydantic import JsonValue

from evomesh.answers.compare.fields import column_of, field_grades, field_name, has_fields, overlaid
from evomesh.answers.compare.free_text import free_fields
from evomesh.answers.compare.sets import with_sets_sorted
from evomesh.answers.compare.tables import cells, is_table
from evomesh.answers.compare.values import comparable
from evomesh.answers.parse.json_text import decoded, parse_json
from evomesh.answers.parse.tool_calls import calls_in
from evomesh.answers.schema.time_limit import seconds_left, time_limit
from evomesh.answers.schema.validator import canonical
from evomesh.answers.spec.fitting import JsonPath, mended
from evomesh.answers.spec.form import AnswerForm
from evomesh.answers.spec.key import AnswerKey
from evomesh.answers.spec.partial import stray_field, without_refused_nulls
from evomesh.answers.spec.schemas import Schema, declared_fields, misfit
from evomesh.errors import UserError
from evomesh.grading.cells import stated_values, with_tables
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
    declared = declared_fields(schema)
    own = [one for one in map(parse_json, references) if has_fields(one)]
    numbered = with_sets_sorted(given, schema)

    def distance(reference: JsonValue) -> int:
        corrected = overlaid(given, with_tables(named, numbered, reference, declared))
        return _wrong_fields(reference, corrected, schema, declared)

    base = given
    if own:
        nearest = min(own, key=distance) if own[1:] else own[0]
        base = overlaid(_lent(given, nearest, declared), nearest)
    changes = with_tables(named, numbered, base, declared)
    whole = overlaid(given, changes)
    problem = stray_field(changes, schema, [given, base]) or misfit(
        without_refused_nulls(mended(whole, schema), schema), schema
    )
    if problem:
        raise UserError(f"reference: the corrected answer does not fit the schema ({problem})")
    whole = overlaid(base, changes)  # with its nulls, or the fields that they remove go ungraded
    if isinstance(whole, list):  # which would read as several right answers
        return json.dumps(without_refused_nulls(whole, schema), ensure_ascii=False)
    return whole


@time_limit()
def with_unchecked(key: AnswerKey, stated: Sequence[JsonValue], form: AnswerForm) -> AnswerKey:
    """Notes the key's free text that the user has not `stated`, as no member need match it."""
    if key.grader != "json" or not kind_of(form).is_json:
        return key
    declared, said = declared_fields(form.json_schema), set[tuple[str, str]]()
    for one in map(decoded, stated):
        for named in map(decoded, one if isinstance(one, list) else [one]):
            if isinstance(named, dict):
                for path, value in stated_values(named, declared):
                    said |= {_mention(*cell) for cell in cells(value, path)}
        if is_table(one):
            said |= {_mention(*cell) for cell in cells(one)}
    free = set[str]()
    for reference in map(parse_json, key.references):
        told = {
            field_name(path) for path, value in cells(reference) if _mention(path, value) in said
        }
        free |= free_fields(reference, form.json_schema) - told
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


def _mention(path: JsonPath, value: JsonValue) -> tuple[str, str]:
    """Tells a cell by its column and value, since a correction may renumber the rows."""
    name = field_name(path)
    return column_of(name), "" if column_of(name) == name else canonical(value)


def _wrong_fields(
    reference: JsonValue, answer: JsonValue, schema: Schema | None, declared: frozenset[str]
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
