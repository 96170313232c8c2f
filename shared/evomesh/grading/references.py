"""Grades an answer against its key's references, which takes no sandbox and no model."""

import asyncio

from evomesh.answers.compare.sameness import same_calls
from evomesh.answers.parse.tool_calls import calls_in
from evomesh.answers.spec.form import AnswerForm
from evomesh.answers.spec.grade import Grade
from evomesh.answers.spec.key import AnswerKey
from evomesh.kinds.answers import read_answer
from evomesh.kinds.registry import kind_of
from evomesh.task import GraderName


async def grade_by_references(answer: str, key: AnswerKey, form: AnswerForm) -> Grade:
    """Grades by any built-in grader but `code` and `judge`. The best reference counts."""
    form = form_to_grade(key, form)
    try:
        given = read_answer(answer, form, lenient=True)
    except ValueError as problem:
        return Grade(reward=0, detail=str(problem))
    if key.grader == "json" and not key.references:
        return Grade(reward=1)  # reading it has checked it against the schema
    grades = []
    for reference in key.references:
        grades.append(await _against(reference, given, key.grader, form))
        await asyncio.sleep(0)  # thousands of references must not hold the event loop
    return max(grades, key=lambda one: one.reward)


def form_to_grade(key: AnswerKey, form: AnswerForm) -> AnswerForm:
    """Returns the form in which to read the answer.

    A reference that comes late, as feedback, finds an answer that was asked for as prose.
    """
    if kind_of(form).is_words and key.grader in ("math", "code", "json"):
        return AnswerForm(kind=key.grader, tools=form.tools)
    return form


async def _against(reference: str, given: str, grader: GraderName, form: AnswerForm) -> Grade:
    if calls_in(reference, form.tools) or calls_in(given, form.tools):
        is_same = same_calls(reference, given, form)
        return Grade.whole(is_same, "The tool calls are not the right ones.")
    if grader == "json":  # also of a formula, such as [1, 2, 3]
        form = form.replace(kind=grader)
    try:
        return await kind_of(form).grade(given, reference, grader)
    except ValueError:
        return Grade(reward=0, detail=f"The reference is not a {form.kind} answer.")
