"""Renames a row's id that another task has, and finds which task a file's id means."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping

from evomesh.api.tasks import PromptView
from evomesh.client import Client
from evomesh.errors import Conflict
from evomesh.inputs.cells import task_id
from evomesh.job import QUESTION, JobDefinition
from evomesh.task import Task
from evomesh.text import clipped, sha256_hex

MOST_LISTED = 10_000  # the most that the gateway lists
CANDIDATES_SHOWN = 10
_KEPT_CHARACTERS = 100


def with_ids(tasks: Iterable[Task], run: str) -> list[Task]:
    """Gives each task an id: its own, or one made of what it says, not of where it stands."""
    seen = Counter[str]()

    def with_id(task: Task) -> Task:
        content = task.model_dump_json(exclude_defaults=True)
        seen[content] += 1  # identical rows are separate tasks
        return task.replace(id=sha256_hex(f"{run} {seen[content]} {content}")[:16])

    return [task if task.id else with_id(task) for task in tasks]


def renamed(task: Task, job: JobDefinition | None = None) -> Task:
    """Gives the task an id of its own, which is the same on every run of the same question."""
    question = job.model_dump_json(include={*QUESTION}) if job else ""
    digest = sha256_hex(task.model_dump_json(exclude_defaults=True) + question)
    return task.replace(id=f"{str(task.id)[:_KEPT_CHARACTERS]}-{digest[:8]}")


async def resolve_id(client: Client, own_id: str, *, exact: bool) -> str:
    """Returns the id as the pool spells it. Unless `exact`, it refuses one that rows share."""
    wanted = task_id(own_id)
    if not exact and (candidates := await tasks_sharing(client, wanted)):
        raise ambiguity(wanted, candidates)
    return wanted


async def tasks_sharing(client: Client, wanted: str) -> dict[str, str]:
    """Maps each task whose row had this id to its prompt; empty if none was renamed."""
    prefix = f"{wanted[:_KEPT_CHARACTERS]}-"
    listed = await client.tasks(limit=MOST_LISTED, prefix=prefix)
    others = [r.id for r in listed if re.fullmatch("[0-9a-f]{8}", r.id.removeprefix(prefix))]
    ids = [wanted, *reversed(others)] if others else []
    prompts: dict[str, PromptView] = {}
    for start in range(0, len(ids), 100):
        prompts |= await client.prompts(ids[start : start + 100])
    return {one: prompts[one].prompt for one in ids if one in prompts}


def ambiguity(wanted: str, candidates: Mapping[str, str]) -> Conflict:
    """Words the refusal of an id that several files' rows had."""
    shown = [f"{one} ({clipped(prompt, 40)!r})" for one, prompt in candidates.items()]
    rest = len(shown) - CANDIDATES_SHOWN
    return Conflict(
        f"Rows of several files had the id {wanted}, so it may mean "
        f"{' or '.join(shown[:CANDIDATES_SHOWN])}{f', or {rest} more' if rest > 0 else ''}; "
        f"give the id in the run's results, with --exact if it is {wanted} itself."
    )
