"""Grades one answer against its key, by any of the seven graders."""

from evomesh.answers.spec.form import AnswerForm
from evomesh.answers.spec.grade import Grade
from evomesh.answers.spec.key import AnswerKey
from evomesh.grading.references import form_to_grade, grade_by_references
from evomesh.kinds.answers import read_answer
from evomesh.llm.client import ModelClient
from evomesh_grader.graders.code import failing_test
from evomesh_grader.graders.judge import ask_judge


async def grade(
    answer: str, key: AnswerKey, form: AnswerForm, question: str, judge: ModelClient | None
) -> Grade:
    """Grades an answer. UserError means that no grade can be given, not a grade of 0."""
    if key.grader == "judge":
        return await ask_judge(answer, key.references, question, judge)
    if key.grader != "code":
        return await grade_by_references(answer, key, form)
    try:
        code = read_answer(answer, form_to_grade(key, form), lenient=True)
    except ValueError as problem:
        return Grade(reward=0, detail=str(problem))
    failure = await failing_test(code, key.tests, question)
    return Grade(reward=failure is None, detail=failure or "")
