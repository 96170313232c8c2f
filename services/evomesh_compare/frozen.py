"""The export that a frozen arm starts from."""

from dataclasses import dataclass
from pathlib import Path

from evomesh.errors import UserError
from evomesh.export_formats import read_export
from evomesh.task import Task
from evomesh.text import CASE_CHARACTERS, clipped


@dataclass(frozen=True)
class LearnedPool:
    export: bytes
    prompts: frozenset[str]  # of the cases that it remembers

    def has_seen(self, task: Task) -> bool:
        return clipped(task.prompt, CASE_CHARACTERS) in self.prompts


def read_learned_pool(path: Path) -> LearnedPool:
    try:
        export = path.read_bytes()
    except OSError as error:
        raise UserError(f"Cannot read {path} ({error.strerror}).") from error
    cases = read_export(export).cases
    return LearnedPool(
        export, frozenset(clipped(one.spec.prompt, CASE_CHARACTERS) for one in cases)
    )
