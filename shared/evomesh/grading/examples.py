"""Checks a labelled example, which is a task whose reference can be shown as its answer."""

from evomesh.answers.compare.fields import field_name
from evomesh.answers.parse.json_text import parse_json
from evomesh.answers.spec.form import AnswerForm
from evomesh.answers.spec.key import AnswerKey
from evomesh.answers.spec.partial import missing_fields
from evomesh.errors import UserError
from evomesh.grading.corrections import right_answers
from evomesh.grading.expectation import answer_form, answer_key
from evomesh.task import Task


def example_key(task: Task) -> AnswerKey:
    """Returns the example's key. The UserError says why the task cannot be an example."""
    if task.has_context:
        raise UserError("context: it is never kept, so an example cannot have any")
    key = answer_key(task)
    stated_answer(key, answer_form(task))
    assert key is not None
    return key


def stated_answer(key: AnswerKey | None, form: AnswerForm) -> str:
    """Returns the key's first whole right answer. A rubric, tests or a few fields are none."""
    answers = right_answers(key, None, form) if key and key.grader != "judge" else ()
    if answers:
        return answers[0]
    problem = "reference: an example needs its whole right answer"
    if key and key.grader == "json" and key.references and form.json_schema:
        paths = missing_fields(parse_json(key.references[0]), form.json_schema)
        if names := ", ".join(repr(field_name(path)) for path in paths):
            problem += f", but this has no value for {names:.200}"
    raise UserError(problem)
