"""What a run has done so far, on disk, so that it can resume."""

import contextlib
from pathlib import Path

from pydantic import ValidationError

from evomesh.data import Data
from evomesh.local_files.atomic import write_atomically
from evomesh.task import Result


class Reading(Data):
    """The pool's meters at one moment of a run."""

    seconds: float = 0
    learning_tokens: int = 0
    learning_cost: float | None = None  # None: the models have no prices
    edges: int = 0


class JournalEntry(Data):
    result: Result
    reading: Reading


class FinishedRun(Data):
    """A finished run: an entry for each task in its order, and the meters once learning ended."""

    entries: tuple[JournalEntry, ...]
    end: Reading


class Journal:
    def __init__(self, folder: Path) -> None:
        self._entries = folder / "journal.jsonl"
        self._finished = folder / "trial.json"

    def entries(self) -> dict[str, JournalEntry]:
        """Reads the entries by task id, less any that met an outage, so that it is tried again."""
        found = {}
        for line in self._entries.read_bytes().splitlines() if self._entries.exists() else ():
            with contextlib.suppress(ValidationError):  # a crash may have torn it
                entry = JournalEntry.model_validate_json(line)
                if entry.result.failure != "endpoint":
                    found[entry.result.id] = entry
        return found

    def add(self, entry: JournalEntry) -> None:
        with self._entries.open("a", encoding="utf-8") as file:
            file.write(f"\n{entry.model_dump_json()}")  # a new line first, to end a torn one

    def finished(self) -> FinishedRun | None:
        return (
            FinishedRun.model_validate_json(self._finished.read_bytes())
            if self._finished.exists()
            else None
        )

    def close(self, ended: FinishedRun) -> None:
        write_atomically(self._finished, ended.model_dump_json())
        self._entries.unlink(missing_ok=True)
