"""A guess at what a plan still has to spend, made with no model call."""

from collections import Counter

from evomesh.grading.expectation import answer_form
from evomesh.kinds.registry import kind_of
from evomesh.task import Task
from evomesh_compare.journal import Journal
from evomesh_compare.plan import ComparisonPlan

CHARACTERS_A_TOKEN = 4
FRAME_TOKENS = 40  # the system prompt's own words, and the chat template


def estimate_tokens(plan: ComparisonPlan) -> dict[str, int]:
    """Estimates each arm's tokens, to two digits."""
    totals: Counter[str] = Counter()
    for run in plan.runs:
        journal = Journal(run.folder)
        answered = (
            len(run.rows) if journal.finished() else len(journal.entries()) // run.arm.samples
        )
        plain = sum(plain_call(row.task) for row in run.rows[answered:])
        totals[run.arm.name] += round(plain * run.arm.calls)
    return {arm: int(float(f"{tokens:.2g}")) for arm, tokens in totals.items()}


def plain_call(task: Task) -> int:
    shown = (task.prompt, task.instruction or "", str(task.json_schema or ""), *task.choices)
    reply = kind_of(answer_form(task)).reply_tokens
    prompt = FRAME_TOKENS + sum(map(len, shown)) // CHARACTERS_A_TOKEN
    return prompt + min(reply, task.max_tokens or reply)
