"""Whether the pool takes one more task."""

import shutil
from dataclasses import dataclass

from evomesh.config.settings import Settings
from evomesh.errors import DiskFull, QueueFull, TooLarge
from evomesh.llm.reply import estimate_tokens
from evomesh.messages.work import TEAM_SIZE, TaskSpec
from evomesh.storage import token_budget


@dataclass
class Load:
    open_tasks: int
    tokens_today: int
    has_disk: bool = False  # it is looked at once for a batch


def admit(spec: TaskSpec, load: Load, settings: Settings) -> None:
    """Counts the task into the load, or refuses it."""
    limits = settings.limits.of(spec.tenant)
    turns = sum(len(turn.content) for turn in (*spec.earlier_turns, *spec.later_turns))
    characters = len(spec.prompt) + len(spec.instruction or "") + len(spec.context or "") + turns
    if (needed := TEAM_SIZE * estimate_tokens(characters)) >= limits.task_tokens:
        raise TooLarge(
            f"A team would spend about {needed:,} tokens just to read this task, and "
            f"limits.task_tokens is {limits.task_tokens:,}."
        )
    if not load.has_disk:
        check_disk(settings)
        load.has_disk = True
    token_budget.check_day([str(load.tokens_today)], limits)
    if load.open_tasks >= limits.queue:
        raise QueueFull(f"{limits.queue:,} tasks are waiting (limits.queue); try again soon.")
    load.open_tasks += 1


def check_disk(settings: Settings) -> None:
    least = settings.limits.free_megabytes
    if shutil.disk_usage(settings.folder.database.parent).free >> 20 < least:
        raise DiskFull(
            f"The disk has less than {least} MB free, so no new task is taken; "
            "make room, or lower limits.free_megabytes."
        )
