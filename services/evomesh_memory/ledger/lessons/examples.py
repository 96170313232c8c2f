"""A graded case as a prompt shows it."""

from sqlalchemy import select

from evomesh.api.lessons import Case
from evomesh.messages.work import PASSING_REWARD, TaskSpec
from evomesh.text import CASE_CHARACTERS, clipped
from evomesh_memory.database.schema import cases, grades
from evomesh_memory.database.transaction import Row

SHOWN_CASES = select(
    *(cases.c[name] for name in ("pk", "uid", "prompt", "spec", "label", "teamwork")),
    grades.c.scores,
).join_from(cases, grades, cases.c.grade == grades.c.seq)


def example_of(row: Row, agent: str | None = None) -> Case | None:
    """Gives the right answer if it is known, or else the agent's own and how that went."""
    spec: TaskSpec = row.spec
    answer, right, work = row.label, True, row.teamwork
    if answer is None and work is not None:
        answer = work.attempts[agent].answer if agent in work.attempts else work.answer
        right = row.scores.own_rewards.get(agent, row.scores.reward) >= PASSING_REWARD
    if not answer or spec.has_context:
        return None
    # The last turn of a conversation means little without those before it.
    turns = (f"{turn.role}: {turn.content}" for turn in spec.earlier_turns)
    setting = "\n".join(filter(None, (spec.instruction, *turns)))
    return Case(
        prompt=clipped(row.prompt, CASE_CHARACTERS),
        instruction=clipped(setting, CASE_CHARACTERS) or None,
        answer=clipped(answer, CASE_CHARACTERS),
        right=right,
        worked=row.scores.worked or len(answer) > CASE_CHARACTERS,
    )
