"""Keeps each job's latest fit in a file, so that a restart need not make it again."""

import logging
import pickle
import shutil
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import select

from evomesh.local_files.atomic import write_atomically
from evomesh.text import sha256_hex
from evomesh_memory.advisor.jobs.model import Refit
from evomesh_memory.database.schema import state
from evomesh_memory.database.transaction import Reader

log = logging.getLogger(__name__)


class Revision(NamedTuple):
    """How a case stood: the numbers of the grade that held, and of its latest change."""

    grade: int  # 0 while it is in doubt, which takes it back
    changed: int


@dataclass(frozen=True)
class StoredFit:
    refit: Refit
    cases: Mapping[str, Revision]  # all that it was fitted to, by uid

    def holds_for(self, cases: Mapping[str, Revision]) -> bool:
        """Tells whether none of its grades has been taken back since."""
        return all(u in cases and cases[u].grade >= then.grade for u, then in self.cases.items())


def stamp_of(db: Reader, fitted_as: object) -> bytes:
    """Gives a digest of all that a fit depends on besides its cases."""
    return sha256_hex(f"{_versions()} {db.value(select(state.c.salt))} {fitted_as}").encode()


class FitCache:
    """The files. Any thread may use them.

    A fit holds words of its cases. So a tenant's fits lie in a folder that is named for its latest
    `forget`, and the next one deletes that folder.
    """

    def __init__(self) -> None:
        self._folders: dict[str, Path] = {}  # by tenant
        self._erasing = threading.Lock()

    def file_of(self, db: Reader, tenant: str, job: str) -> Path:
        return self._folders.setdefault(tenant, _folder(db, tenant, 0)) / sha256_hex(job)

    def erase(self, db: Reader, tenant: str, seq: int) -> None:
        """Deletes the tenant's fits from before this number of the log."""
        with self._erasing:
            self._folders[tenant] = kept = _folder(db, tenant, seq)
            for folder in set(kept.parent.glob("*")) - {kept}:
                shutil.rmtree(folder)

    def save(self, file: Path, stamp: bytes, fit: StoredFit) -> None:
        content = stamp + pickle.dumps(fit)
        with self._erasing:
            try:
                if file.parent in self._folders.values():  # or it was begun before a `forget`
                    write_atomically(file, content)
            except OSError as error:
                log.warning("A job will be fitted again after a restart: %s", error)

    def load(self, file: Path, stamp: bytes) -> StoredFit | None:
        try:
            with file.open("rb") as content:
                return pickle.load(content) if content.read(len(stamp)) == stamp else None
        except FileNotFoundError:
            return None
        except Exception as error:  # noqa: BLE001 - a damaged pickle can raise any
            log.warning("A job is fitted again, as %s cannot be read: %r", file, type(error))
            return None


def _folder(db: Reader, tenant: str, seq: int) -> Path:
    return db.settings.folder.fits / sha256_hex(tenant)[:16] / str(seq)


@cache
def _versions() -> list[str]:
    return [version(name) for name in ("evomesh", "numpy", "scikit-learn", "python-crfsuite")]
