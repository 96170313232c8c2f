"""Which arms a comparison has."""

from collections.abc import Sequence

from evomesh.errors import UserError
from evomesh.grading.expectation import answer_form
from evomesh.task import Task
from evomesh_compare.arms import ARMS, GROUPS, USUAL, Arm, arm_named


def usual_arms(tasks: Sequence[Task], *, frozen: bool, candidate: str | None) -> list[str]:
    if candidate:
        return ["one-agent", f"one-agent:{candidate}", "frozen", f"frozen:{candidate}"]
    if frozen:
        return ["one-agent", "frozen"]
    return [name for name in USUAL if not ARMS[name].needs_choices or _have_choices(tasks)]


def line_up(names: Sequence[str], tasks: Sequence[Task], models: Sequence[str]) -> list[Arm]:
    """Expands the names into arms. A pool of several models must beat one agent on each of them."""
    groups = dict(GROUPS)
    if len(models) > 1:
        groups["one-agent"] = tuple(f"one-agent:{model}" for model in models)
    for _ in range(2):  # a group may hold one-agent
        names = [member for name in names for member in groups.get(name, (name,))]
    if not names:
        raise UserError("--arms names no arm.")
    arms = [arm_named(name) for name in dict.fromkeys(names)]
    if (needy := [arm.name for arm in arms if arm.needs_choices]) and not _have_choices(tasks):
        raise UserError(f"{needy[0]} needs choices on every task; pass --choices.")
    return arms


def _have_choices(tasks: Sequence[Task]) -> bool:
    return all(answer_form(task).choices for task in tasks)
