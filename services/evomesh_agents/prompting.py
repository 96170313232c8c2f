"""An agent's prompt. What tasks share comes first, so that a server can reuse its work on it."""

import json
from collections.abc import Sequence
from functools import lru_cache

from evomesh.api.lessons import Case
from evomesh.kinds.answers import as_reply
from evomesh.kinds.registry import kind_of
from evomesh.llm.types import Message
from evomesh.messages.briefing import PromptMemory
from evomesh.messages.work import TaskSpec
from evomesh.methods.method import Method
from evomesh.prompts import Prompts
from evomesh.task import Turn
from evomesh.text import CASE_CHARACTERS, clipped, sha256_hex

prompts = Prompts("evomesh_agents")
# Servers refuse a conversation that ends with the assistant's turn, or take it for a reply's start.
GO_ON = "Go on: give the assistant's next turn."


def compose(
    spec: TaskSpec,
    memory: PromptMemory,
    shown: Sequence[str],
    request: str,
    *,
    answering: bool,
    results: Sequence[Turn] = (),
    has_tools: bool = False,
    method: Method | None = None,
) -> list[Message]:
    """Builds a member's messages. With `answering`, the reply is to be the task's answer.

    `results` are those of the member's own tool calls so far. With no `method`, the kind of answer
    says how to reply.
    """
    form = spec.form
    schema_text = (
        None if form.json_schema is None else json.dumps(form.json_schema, ensure_ascii=False)
    )
    system = _system(
        spec.instruction,
        method.request(kind_of(form)) if method else kind_of(form).request,
        () if memory.shortlist else tuple(map(form.described, form.choices)),
        schema_text,
        answering,
        has_tools,
    )
    # An example's turns would mislead where the reply is not just the answer or may be a tool
    # call, and amid a real conversation.
    is_plain = answering and not (method or spec.earlier_turns or form.tools)
    as_turns = is_plain and memory.as_examples
    examples = [case for case in memory.cases if as_turns and as_reply(case, form) is not None]
    notes = [case for case in memory.cases if case not in examples]
    advice = (*_rounding(spec, memory), *memory.advice)
    remembered = prompts.render("memory", advice=advice, notes=notes) if advice or notes else ""
    listed = list(map(form.described, memory.shortlist))
    shortlist = prompts.render("choices", choices=listed) if listed else ""
    ends_with_assistant = spec.later_turns and spec.later_turns[-1].role == "assistant"
    movable = memory.as_examples  # the paper has an agent's experiences in its system prompt
    messages = [
        system,
        Message(role="system", content=shortlist, movable=movable),
        Message(role="system", content=memory.persona, movable=movable),
        Message(role="system", content=remembered, movable=movable, optional=True),
        *(turn for case in reversed(examples) for turn in _as_turns(case, spec)),
        *map(_as_message, spec.earlier_turns),
        Message(role="user", content=f"Context:\n{spec.context}" if spec.context else ""),
        Message(role="user", content=spec.prompt, conversation=_digest(spec), about=_about(spec)),
        *map(_as_message, spec.later_turns),
        Message(role="user", content=GO_ON if ends_with_assistant else ""),
        *(_as_message(result).replace(optional=True) for result in results),
        *(Message(role="user", content=text, optional=True) for text in shown),
        Message(role="user", content=request),
    ]
    return [message for message in messages if message.content or message.call]


def _rounding(spec: TaskSpec, memory: PromptMemory) -> list[str]:
    """A model that works a number out seldom takes its rounding from the examples."""
    learned = [check.decimals for check in memory.checks if check.decimals]
    told = [f"The result is a plain number, rounded to {count} decimals." for count in learned]
    return told if kind_of(spec.form).is_worked else []


def _as_message(turn: Turn) -> Message:
    return Message(**dict(turn))


def _about(spec: TaskSpec) -> dict[str, str]:
    known = {"task_id": spec.id, "tenant": spec.tenant, "user": spec.user, "job": spec.job_name}
    return {name: value for name, value in known.items() if value}


def _digest(spec: TaskSpec) -> str:
    """Is the same for each round of one user's conversation with tools, and for no other."""
    said = (spec.instruction, spec.earlier_turns, spec.context, spec.prompt)
    return sha256_hex(repr((spec.tenant, spec.user, said)))


@lru_cache(maxsize=64)
def _system(
    instruction: str | None,
    request: str,
    choices: tuple[str, ...],
    schema_text: str | None,
    answering: bool,
    has_tools: bool,
) -> Message:
    text = prompts.render(
        "system",
        instruction=instruction,
        request=request,
        choices=choices,
        schema_text=schema_text,
        answering=answering,
        has_tools=has_tools,
    )
    return Message(role="system", content=text)


def _as_turns(case: Case, spec: TaskSpec) -> list[Message]:
    shared = clipped(spec.instruction or "", CASE_CHARACTERS)
    own_instruction = case.instruction if case.instruction != shared else None
    question = "\n".join(filter(None, (own_instruction, case.prompt)))
    return [
        Message(role="user", content=question, optional=True),
        Message(role="assistant", content=as_reply(case, spec.form) or "", optional=True),
    ]
