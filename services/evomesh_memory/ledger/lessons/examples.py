"""A graded case as a prompt shows it."""

import json

from sqlalchemy import select

from evomesh.api.lessons import Case
from evomesh.kinds.registry import kind_of
from evomesh.messages.work import PASSING_REWARD
from evomesh.text import CASE_CHARACTERS, clipped
from evomesh_memory.database.schema import cases, grades
from evomesh_memory.database.transaction import Row
from evomesh_memory.ledger.lessons.excerpts import excerpt

SHOWN_CASES = select(
    *(cases.c[name] for name in ("pk", "uid", "prompt", "spec", "label", "teamwork")),
    *(cases.c.instruction, grades.c.scores),
).join_from(cases, grades, cases.c.grade == grades.c.seq)


def example_of(row: Row, agent: str | None = None) -> Case | None:
    """Gives the right answer if it is known, or else the agent's own and how that went."""
    spec, answer, right, work = row.spec, row.label, True, row.teamwork
    steps = ""
    if spec.used_tools:  # what a model wrote after its first calls may quote their results
        is_renamable = kind_of(spec.form).is_label
        answer = (row.scores.stated and (row.label if is_renamable else row.scores.stated)) or ""
        steps = _first_steps(row) if work else ""
    elif answer is None and work is not None:
        answer = work.attempts[agent].answer if agent in work.attempts else work.answer
        right = row.scores.own_rewards.get(agent or "", row.scores.reward) >= PASSING_REWARD
    if spec.is_private:
        return None
    # The last turn of a conversation means little without those before it.
    turns = (f"{turn.role}: {turn.content}" for turn in spec.earlier_turns)
    instruction = spec.instruction if row.instruction is None else row.instruction
    setting = "\n".join(filter(None, (instruction, *turns)))
    prompt, answer = excerpt(row.prompt, answer or "", spec.form, CASE_CHARACTERS)
    if not (answer or steps):
        return None
    return Case(
        prompt=prompt,
        instruction=clipped(setting, CASE_CHARACTERS) or None,
        answer=clipped(answer, CASE_CHARACTERS),
        right=right,
        worked=spec.used_tools or row.scores.worked or len(answer) > CASE_CHARACTERS,
        steps=steps,
    )


def _first_steps(row: Row) -> str:
    """Tells the first calls of the member who did best, how that went, and what a check said."""
    rewards, attempts = row.scores.own_rewards, row.teamwork.attempts
    lines = []
    if callers := [member for member in rewards if member in attempts and attempts[member].calls]:
        best = max(callers, key=rewards.__getitem__)
        calls = json.dumps([call.model_dump() for call in attempts[best].calls], ensure_ascii=False)
        end = "right" if rewards[best] >= PASSING_REWARD else "wrong"
        lines.append(f"Its first calls, which led to a {end} answer: {calls}")
    said = (own.check.detail for own in attempts.values() if own.check and own.check.failed)
    lines += [f"A check said of an answer: {words}" for words in said if words][:1]
    return "\n".join(clipped(line, CASE_CHARACTERS) for line in lines)
