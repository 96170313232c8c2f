"""The snapshots: exports in the home folder, each named `<milliseconds>.<kind>.<name>.json`."""

import asyncio
import contextlib
import re
import time
from collections.abc import AsyncIterator
from pathlib import Path

from filelock import FileLock, Timeout
from redis.asyncio import Redis

from evomesh.admin.archive import STAGED_KEY, Archive, capture, read_archive
from evomesh.admin.erasing import erased_archive, rows_of
from evomesh.admin.forgetting import Forgetting, traces_in
from evomesh.api.control import Snapshot, SnapshotKind
from evomesh.errors import Conflict, NotFound, Unavailable, UserError
from evomesh.local_files.atomic import write_atomically
from evomesh.runtime.service import Service
from evomesh.storage import store, tables
from evomesh.storage.flags import FORGETTING_KEY

SCHEDULED_KEY = store.CONTROL.key("scheduled")  # when the present interval began
_FILE = re.compile(r"(\d+)\.(scheduled|manual|undo)\.([\w-]+)\.json")


class Snapshots:
    def __init__(self, service: Service) -> None:
        self._redis = service.redis
        self._folder = service.settings.folder.snapshots
        self._rules = service.settings.snapshots

    @contextlib.asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """Snapshots, imports, rollbacks and erasures take turns, across gateways and crashes."""
        try:
            self._folder.mkdir(mode=0o700, exist_ok=True)
            lock = FileLock(self._folder / "lock")
            while not _try_to_take(lock):
                await asyncio.sleep(0.05)
        except OSError as error:
            raise Unavailable(f"Cannot use {self._folder}: {error.strerror}.") from error
        try:
            yield
        finally:
            lock.release()

    def all(self) -> list[Snapshot]:
        """Oldest first."""
        found = []
        for path in self._folder.glob("*.json"):
            with contextlib.suppress(FileNotFoundError):  # it has just made room for another
                if named := _FILE.fullmatch(path.name):
                    fields = {"time": int(named[1]) / 1000, "kind": named[2], "name": named[3]}
                    found.append(Snapshot.model_validate(fields | {"size": path.stat().st_size}))
        return sorted(found, key=lambda snapshot: snapshot.time)

    def named(self, name: str) -> Snapshot:
        for snapshot in self.all():
            if snapshot.name == name:
                return snapshot
        raise NotFound(f"No snapshot is named {name[:64]!r}; `evomesh snapshots` lists them.")

    async def present(self) -> Archive:
        """What the pool knows now."""
        return await self._without_forgotten(await capture(self._redis))

    async def read(self, snapshot: Snapshot) -> Archive:
        return await self._without_forgotten(await asyncio.to_thread(self._load, snapshot))

    async def take(self, kind: SnapshotKind, name: str | None = None) -> Snapshot:
        """The caller holds the turn. The oldest of its kind makes room."""
        now, earlier = time.time(), self.all()
        stamp = time.strftime("%Y%m%d-%H%M%S", time.gmtime(now))
        name = name or f"{stamp}-{int(now % 1 * 1000):03}"
        if any(snapshot.name == name for snapshot in earlier):
            raise Conflict(f"A snapshot is already named {name!r}.")
        archive = await self.present()
        if not archive.tables[tables.AGENTS.key]:
            raise Conflict("The pool has no agents yet, so there is nothing to keep.")
        await asyncio.to_thread(
            self._save, Snapshot(name=name, kind=kind, time=now, size=0), archive
        )
        for old in [one for one in self.all() if one.kind == kind][: -self._rules.keep]:
            self._path(old).unlink()
        return self.named(name)

    async def take_when_due(self) -> None:
        await self._redis.set(SCHEDULED_KEY, time.time(), nx=True)
        if await self._is_due():
            async with self.turn():
                if await self._is_due():  # or another gateway has just taken it
                    await self.take("scheduled")
                    await self._redis.set(SCHEDULED_KEY, time.time())

    def erase(self, forgetting: Forgetting) -> set[str]:
        """The ids of the tasks that it found. The caller holds the turn."""
        found: set[str] = set()
        for draft in self._folder.glob("tmp*"):  # left by a crash
            draft.unlink()
        for snapshot in self.all():
            archive = self._load(snapshot)
            found |= traces_in(rows_of(archive), forgetting).ids
            if (erased := erased_archive(archive, forgetting)) != archive:
                self._save(snapshot, erased)
        return found

    async def _is_due(self) -> bool:
        waited = time.time() - float(await self._redis.get(SCHEDULED_KEY) or 0)
        if waited < 3600 * self._rules.every_hours or await self._redis.exists(STAGED_KEY):
            return False
        return await has_learned(self._redis)

    async def _without_forgotten(self, archive: Archive) -> Archive:
        forgetting = await store.read_one(self._redis, FORGETTING_KEY, Forgetting)
        return (
            await asyncio.to_thread(erased_archive, archive, forgetting) if forgetting else archive
        )

    def _load(self, snapshot: Snapshot) -> Archive:
        path = self._path(snapshot)
        try:
            archive = read_archive(path.read_bytes())
        except (OSError, UserError) as error:
            raise UserError(
                f"Cannot read the snapshot {path}; mend or delete it. {error}"
            ) from error
        if not archive.histories:
            raise UserError(f"{path} is an export and no snapshot; move it out of that folder.")
        return archive

    def _save(self, snapshot: Snapshot, archive: Archive) -> None:
        try:
            write_atomically(self._path(snapshot), archive.model_dump_json())
        except OSError as error:
            raise Unavailable(f"Cannot write in {self._folder}: {error.strerror}.") from error

    def _path(self, snapshot: Snapshot) -> Path:
        return self._folder / f"{round(1000 * snapshot.time)}.{snapshot.kind}.{snapshot.name}.json"


async def has_learned(redis: Redis) -> bool:
    return bool(await redis.exists(tables.PROFILES.key, tables.LESSONS.key))


def _try_to_take(lock: FileLock) -> bool:
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return False
    return True
