"""One of the task's choices, or of the lettered options that its prompt lists."""

import json
from collections.abc import Mapping
from functools import lru_cache

from pydantic import JsonValue

from evomesh.answers.compare.fields import FieldPath
from evomesh.answers.parse.choices import choice_named, listed_options, read_choice
from evomesh.answers.parse.wording import is_letter, option_letter
from evomesh.answers.schema.time_limit import seconds_left
from evomesh.answers.spec.form import AnswerForm
from evomesh.answers.spec.parts import Part
from evomesh.answers.spec.schemas import Schema, nested_as_answer
from evomesh.errors import UserError
from evomesh.kinds.kind import AnswerKind
from evomesh.task import GraderName, Task


class Choice(AnswerKind):
    name = "choice"
    rank = 20
    request = 'Reply in JSON: {"answer": "<one of the choices>"}'
    reply_tokens = 15
    replies_in_json = is_label = has_one_answer = True

    @classmethod
    def grader_for(cls, task: Task) -> GraderName | None:
        letters = task.references and task.json_schema is None
        letters = letters and all(map(is_letter, task.references))
        return "choice" if task.choices or (letters and listed_options(task.prompt)) else None

    @classmethod
    def form_for(cls, task: Task, grader: GraderName | None) -> AnswerForm | None:
        options = listed_options(task.prompt) if task.choices or grader == "choice" else {}
        if not (choices := tuple(dict.fromkeys(task.choices or options))):
            return None
        by_letter = {option_letter(label)[0]: text for label, text in options.items()}
        texts: tuple[str, ...] = ()
        if by_letter and all(map(is_letter, choices)):
            texts = tuple(by_letter.get(option_letter(choice)[0], "") for choice in choices)
        table = task.choices if isinstance(task.choices, dict) else {}
        meant = tuple(sorted((one, text.strip()) for one, text in table.items() if text.strip()))
        return AnswerForm(kind=cls.name, choices=choices, option_texts=texts, descriptions=meant)

    def references(self, task: Task, grader: GraderName) -> tuple[str, ...]:
        return tuple(map(self._named, task.references))

    def _named(self, reference: str) -> str:
        seconds_left()  # there may be thousands of references, and of choices
        if choice := choice_named(reference, self.form):
            return choice
        raise UserError(f"reference: {reference!r:.80} is not one of the choices")

    @property
    def reply_schema(self) -> Schema:
        return _one_of(self.form.choices)

    def as_reply(self, answer: str) -> str | None:
        is_offered = answer in self.form.choices
        return json.dumps({"answer": answer}, ensure_ascii=False) if is_offered else None

    def read(self, reply: str, *, lenient: bool = False) -> str:
        return read_choice(reply, self.form)

    @property
    def parts(self) -> tuple[Part, ...]:
        return (Part(values=self.labels),)

    def join(self, values: Mapping[FieldPath, JsonValue]) -> str | None:
        return super().join(values) if values.get(()) in self.form.choices else None

    @property
    def labels(self) -> tuple[str, ...]:
        # Options that a prompt lists belong to that task, and are no labels.
        return () if self.form.tools or self.form.option_texts else self.form.choices

    @property
    def luck(self) -> float:
        return 1 / len(self.form.choices) if self.form.choices else 0

    @property
    def is_closed(self) -> bool:
        return not self.form.tools  # a call's arguments are free text


@lru_cache(maxsize=64)
def _one_of(choices: tuple[str, ...]) -> Schema:
    return nested_as_answer({"type": "string", "enum": list(choices)})


KIND = Choice
