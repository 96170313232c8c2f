"""Decides whether a graded case can stand in a prompt as an example of a reply."""

import json

from evomesh.answers.parse.reading import read_answer
from evomesh.answers.spec.form import AnswerForm
from evomesh.api.lessons import Case


def as_reply(case: Case, form: AnswerForm) -> str | None:
    """Gives the case's answer as a reply in this form, if a model would do well to imitate it."""
    if case.worked or not case.right:
        return None
    match form.kind:
        case "choice" if case.answer in form.choices:
            return json.dumps({"answer": case.answer}, ensure_ascii=False)
        case "json":
            try:
                return f'{{"answer": {read_answer(case.answer, form)}}}'
            except ValueError:
                return None
        case "short":
            return f"Answer: {case.answer}"
        case "text":
            return case.answer
    return None
