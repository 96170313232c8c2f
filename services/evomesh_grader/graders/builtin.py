"""Grades one answer against its key, by any of the seven graders."""

import asyncio
from statistics import fmean

from pydantic import JsonValue

from evomesh.answers.compare.fields import field_grades
from evomesh.answers.compare.sameness import json_difference, same_calls, same_math
from evomesh.answers.compare.values import comparable
from evomesh.answers.parse.json_text import parse_json
from evomesh.answers.parse.reading import read_answer
from evomesh.answers.parse.tool_calls import calls_in
from evomesh.answers.parse.wording import same_words
from evomesh.answers.spec.form import AnswerForm
from evomesh.answers.spec.key import AnswerKey
from evomesh.answers.spec.schemas import declared_fields
from evomesh.llm.client import ModelClient
from evomesh_grader.graders.code import failing_test
from evomesh_grader.graders.f1 import f1
from evomesh_grader.graders.grade import Grade
from evomesh_grader.graders.judge import ask_judge
from evomesh_grader.graders.prose import states_in_passing

MOST_NAME_CHARACTERS = 32_000  # the fields' names travel in the result, which is one message


async def grade(
    answer: str, key: AnswerKey, form: AnswerForm, question: str, judge: ModelClient | None
) -> Grade:
    """Grades an answer.

    The best reference counts. UserError means that no grade can be given, not a grade of 0.
    """
    if key.grader == "judge":
        return await ask_judge(answer, key.references, question, judge)
    form = _form_for(key, form)
    try:
        given = read_answer(answer, form, lenient=True)
    except ValueError as problem:
        return Grade(reward=0, detail=str(problem))
    if key.grader == "code":
        failure = await failing_test(given, key.tests, question)
        return Grade(reward=failure is None, detail=failure or "")
    if key.grader == "json" and not key.references:
        return Grade(reward=1)  # reading it has checked it against the schema
    grades = []
    for reference in key.references:
        grades.append(await _against(reference, given, key, form))
        await asyncio.sleep(0)  # thousands of references must not hold the event loop
    return max(grades, key=lambda one: one.reward)


def _form_for(key: AnswerKey, form: AnswerForm) -> AnswerForm:
    """Returns the form in which to read the answer.

    A reference that comes late, as feedback, finds an answer that was asked for as prose.
    """
    if form.kind in ("text", "short") and key.grader in ("math", "code", "json"):
        return AnswerForm(kind=key.grader, tools=form.tools)
    return form


async def _against(reference: str, given: str, key: AnswerKey, form: AnswerForm) -> Grade:
    if calls_in(reference, form.tools) or calls_in(given, form.tools):
        return _all_or_nothing(
            same_calls(reference, given, form), "The tool calls are not the right ones."
        )
    if key.grader == "json":
        return _by_field(_value(reference, form), _value(given, form), form)
    try:
        expected = read_answer(reference, form, lenient=True)
    except ValueError:
        return Grade(reward=0, detail=f"The reference is not a {form.kind} answer.")
    if form.kind == "choice" and key.grader != "f1":
        return _all_or_nothing(given == expected, "The answer is not the right choice.")
    if form.kind == "json" and key.grader != "f1":
        return _as_a_whole(_value(expected, form), _value(given, form))
    if key.grader == "math":
        return _all_or_nothing(await same_math(expected, given), "The answer has another value.")
    if form.kind == "text" and states_in_passing(given, reference):
        return Grade(reward=1)
    pairs = [(reference, given), (expected, given), (reference, _stated(given))]
    if key.grader == "f1":
        overlap = max(f1(*pair) for pair in pairs)
        detail = "" if overlap == 1 else f"The words overlap the reference's with F1 {overlap:.2f}."
        return Grade(reward=overlap, detail=detail)
    return _all_or_nothing(
        any(same_words(*pair) for pair in pairs), "The answer is not the reference."
    )


def _value(text: str, form: AnswerForm) -> JsonValue:
    return comparable(parse_json(text), form.json_schema)


def _by_field(reference: JsonValue, given: JsonValue, form: AnswerForm) -> Grade:
    if not (isinstance(reference, dict) and reference):
        return _as_a_whole(reference, given)
    by_field = field_grades(reference, given, declared_fields(form.json_schema))
    wrong = ", ".join(name for name, right in by_field.items() if not right)
    detail = wrong and f"Wrong fields: {wrong:.200}."
    if sum(map(len, by_field)) > MOST_NAME_CHARACTERS:
        return _all_or_nothing(all(by_field.values()), detail)
    return Grade(reward=fmean(by_field.values()), detail=detail, fields=by_field)


def _as_a_whole(reference: JsonValue, given: JsonValue) -> Grade:
    path = json_difference(reference, given)
    return _all_or_nothing(path is None, f"The answer differs from the reference at {path!s:.200}.")


def _stated(text: str) -> str:
    try:
        return read_answer(text, AnswerForm(kind="short"))
    except ValueError:
        return text


def _all_or_nothing(right: bool, why_not: str) -> Grade:
    return Grade(reward=1) if right else Grade(reward=0, detail=why_not)
