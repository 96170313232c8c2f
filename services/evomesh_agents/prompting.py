"""An agent's prompt. What tasks share comes first, so that a server can reuse its work on it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from evomesh.answers.parse.reading import read_answer
from evomesh.answers.spec.form import AnswerForm, Kind
from evomesh.api.lessons import Case
from evomesh.llm.types import Message
from evomesh.messages.work import TaskSpec
from evomesh.prompts import Prompts
from evomesh.text import CASE_CHARACTERS, clipped

prompts = Prompts("evomesh_agents")


@dataclass(frozen=True)
class Remembered:
    """What an agent brings to a task."""

    advice: tuple[str, ...] = ()
    notes: tuple[Case, ...] = ()  # told in the system prompt
    examples: tuple[Case, ...] = ()  # shown as earlier turns, just as a task and its answer are
    lessons: tuple[str, ...] = ()  # the ids behind those three
    recalled: str | None = None


def compose(
    spec: TaskSpec,
    persona: str,
    memory: Remembered,
    shown: Sequence[str],
    request: str,
    *,
    answering: bool,
) -> list[Message]:
    """`answering`: the reply is to be the task's answer, in the task's form."""
    form = spec.form
    schema_text = (
        None if form.json_schema is None else json.dumps(form.json_schema, ensure_ascii=False)
    )
    system = _system(spec.instruction, form.kind, form.choices, schema_text, answering)
    # An example's turns would mislead where the reply is no answer, or amid a real conversation.
    as_turns = answering and not spec.earlier_turns
    notes = memory.notes if as_turns else (*memory.examples, *memory.notes)
    remembered = (
        prompts.render("memory", advice=memory.advice, notes=notes)
        if memory.advice or notes
        else ""
    )
    messages = [
        system,
        Message(role="system", content=persona),
        Message(role="system", content=remembered, optional=True),
        *(turn for case in memory.examples if as_turns for turn in _as_turns(case, spec)),
        *(Message(role=turn.role, content=turn.content) for turn in spec.earlier_turns),
        Message(role="user", content=spec.prompt),
        *(Message(role="user", content=text, optional=True) for text in shown),
        Message(role="user", content=request),
    ]
    return [message for message in messages if message.content]


@lru_cache(maxsize=64)
def _system(
    instruction: str | None,
    kind: Kind,
    choices: tuple[str, ...],
    schema_text: str | None,
    answering: bool,
) -> Message:
    text = prompts.render(
        "system",
        instruction=instruction,
        kind=kind,
        choices=choices,
        schema_text=schema_text,
        answering=answering,
    )
    return Message(role="system", content=text)


def as_reply(case: Case, form: AnswerForm) -> str | None:
    """The case's answer as a reply in this form, if a model would do well to imitate it."""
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


def _as_turns(case: Case, spec: TaskSpec) -> list[Message]:
    shared = clipped(spec.instruction or "", CASE_CHARACTERS)
    own_instruction = case.instruction if case.instruction != shared else None
    question = "\n".join(filter(None, (own_instruction, case.prompt)))
    return [
        Message(role="user", content=question, optional=True),
        Message(role="assistant", content=as_reply(case, spec.form) or "", optional=True),
    ]
