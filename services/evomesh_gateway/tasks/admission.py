"""Whether the pool takes one more task."""

import shutil

from evomesh.config.paths import TOKEN
from evomesh.errors import DiskFull, QueueFull, TooLarge
from evomesh.llm.reply import estimate_tokens
from evomesh.messages.work import TaskSpec
from evomesh.runtime.service import Service
from evomesh.storage import token_budget
from evomesh.task import Task
from evomesh_gateway.tasks.store import Load

TEAM_SIZE = 3


class Admission:
    def __init__(self, service: Service) -> None:
        self._limits = service.settings.limits
        # Under compose this is a volume, so it is on the same disk as the stores' volumes.
        self._on_disk = service.settings.folder.secret_file(service.name, TOKEN)

    def check(self, task: Task | TaskSpec, load: Load) -> None:
        limits = self._limits
        earlier = sum(len(turn.content) for turn in task.earlier_turns)
        characters = len(task.prompt) + len(task.instruction or "") + earlier
        if (needed := TEAM_SIZE * estimate_tokens(characters)) >= limits.task_tokens:
            raise TooLarge(
                f"A team would spend about {needed:,} tokens just to read this task, and "
                f"limits.task_tokens is {limits.task_tokens:,}."
            )
        if shutil.disk_usage(self._on_disk).free >> 20 < limits.free_megabytes:
            raise DiskFull(
                f"The disk has less than {limits.free_megabytes} MB free, so no new task is taken; "
                "make room, or lower limits.free_megabytes."
            )
        token_budget.check_day(load.tokens_today, limits)
        if load.open_tasks >= limits.queue:
            raise QueueFull(f"{limits.queue:,} tasks are waiting (limits.queue); try again soon.")
