"""How often an answer is right by luck alone."""

from evomesh.answers.spec.form import AnswerForm


def luck_of(form: AnswerForm) -> float:
    return 1 / len(form.choices) if form.kind == "choice" and form.choices else 0
