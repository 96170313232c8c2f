"""Answers that are labels: one of a job's choices, or a set of them."""

import json

from evomesh.answers.parse.json_text import decoded
from evomesh.answers.spec.form import AnswerForm

Labels = tuple[str, ...]  # one choice, or a sorted set of them


def choices_of(form: AnswerForm) -> tuple[str, ...]:
    """Gives the labels on offer. Options that a prompt lists belong to that task, and are none."""
    if form.tools or form.option_texts:
        return ()
    if form.kind == "choice":
        return form.choices
    schema = form.json_schema or {}
    items = schema.get("items")
    is_set = form.kind == "json" and schema.get("type") == "array" and schema.get("uniqueItems")
    listed = items.get("enum") if is_set and isinstance(items, dict) else None
    if isinstance(listed, list) and all(isinstance(one, str) for one in listed):
        return tuple(dict.fromkeys(map(str, listed)))
    return ()


def labels_in(answer: str | None, form: AnswerForm) -> Labels | None:
    """Gives the answer's labels, or None unless it is made of the form's labels."""
    choices = choices_of(form)
    given = [answer] if form.kind == "choice" else decoded(answer)
    if choices and isinstance(given, list) and all(one in choices for one in given):
        return tuple(sorted(set(map(str, given))))
    return None


def as_answer(labels: Labels, form: AnswerForm) -> str:
    return labels[0] if form.kind == "choice" else json.dumps(labels, ensure_ascii=False)
