"""Keeps the ids of a file's tasks until its run ends, so that none is paid for twice."""

import secrets
from collections.abc import Iterable
from pathlib import Path

from evomesh.batch.ids import with_ids
from evomesh.config.settings import Settings
from evomesh.errors import UserError
from evomesh.local_files.atomic import write_atomically
from evomesh.local_files.cache_dir import announce, cache_folder
from evomesh.task import Task
from evomesh.text import sha256_hex


class ResumableRun:
    def __init__(self, settings: Settings, file: Path, options: str, *, fresh: bool) -> None:
        # The home of a pool that runs elsewhere, as in a container, may be read-only.
        folder = cache_folder() if settings.gateway_url else settings.home
        asked = repr((file.resolve(), options)) + (settings.tenant or "")
        self._marker = folder / "passes" / sha256_hex(asked)[:16]
        self._fresh = fresh

    def begin(self, tasks: Iterable[Task]) -> list[Task]:
        return with_ids(tasks, self._name())

    def end(self) -> None:
        self._marker.unlink(missing_ok=True)

    def _name(self) -> str:
        try:
            if self._marker.exists() and not self._fresh:
                announce(
                    "Going on with the unfinished run of this file: rows that were answered cost "
                    "nothing. Pass --fresh to start over."
                )
            else:
                write_atomically(self._marker, secrets.token_hex(16))
            return self._marker.read_text()
        except OSError as error:
            raise UserError(f"Cannot write {self._marker}: {error.strerror}.") from error
