"""Reads the Redis keys of format 1, and deletes them. It blocks, so it runs in a thread."""

import re
from collections.abc import Iterator, Sequence
from fnmatch import translate
from typing import Any, TypeVar

from pydantic import TypeAdapter
from pydantic_core import from_json
from redis import Redis

from evomesh.answers.spec.key import AnswerKey
from evomesh.api.tasks import TraceEntry
from evomesh.data import Data
from evomesh.format1.archive import Archive, OldHistory, Tables
from evomesh.format1.leftovers import FORMAT_1_KEYS
from evomesh_memory.database.transaction import chunks
from evomesh_memory.upgrade.records import (
    CreditedMark,
    Dossier,
    OldFeedback,
    OldTask,
    TaskRecord,
    TaughtMark,
)

D = TypeVar("D", bound=Data)
AT_ONCE = 500
_OLD_KEY = re.compile("|".join(map(translate, FORMAT_1_KEYS)))
_TODAYS_KEY = re.compile(r"trace:started:[^:]+:\d+")  # format 1 named no run
_TASK_KEY = re.compile(r"(?:task:record|grade):([^:]+)")


class OldStore:
    def __init__(self, redis: Redis) -> None:
        self.redis: Any = redis

    def keys(self) -> set[str]:
        every = self.redis.scan_iter(count=10_000)
        return {key for key in every if _OLD_KEY.match(key) and not _TODAYS_KEY.fullmatch(key)}

    def delete(self) -> None:
        for some in chunks(self.keys(), AT_ONCE):
            self.redis.unlink(*some)

    def read(self, key: str, kind: type[D]) -> D | None:
        return _parsed(self.redis.get(key), kind)

    def archive(self) -> Archive:
        with self.redis.pipeline() as moment:
            for key in (keys := [field.alias for field in Tables.model_fields.values()]):
                moment.hgetall(key)
            tables = {
                key: {field: from_json(row) for field, row in rows.items()}
                for key, rows in zip(keys, moment.execute(), strict=True)
            }
        histories = {
            prefix: self.read(f"{prefix}:history", OldHistory) or OldHistory()
            for prefix in ("competence", "memory")
        }
        return Archive(tables=Tables.model_validate(tables), histories=histories)

    def tasks(self) -> list[OldTask]:
        """Gives the oldest first."""
        ids = {named[1] for key in self.keys() if (named := _TASK_KEY.fullmatch(key))}
        found = [task for some in chunks(ids, AT_ONCE) for task in self._tasks(some)]
        return sorted(found, key=lambda task: task.brief.submitted)

    def held_feedback(self) -> list[OldFeedback]:
        return [OldFeedback.model_validate_json(one) for one in self.redis.hvals("task:held")]

    def traces(self, ids: Sequence[str]) -> list[tuple[TraceEntry, ...]]:
        with self.redis.pipeline(transaction=False) as reads:
            for task_id in ids:
                reads.lrange(f"trace:entries:{task_id}", 0, -1)
            return [tuple(map(TraceEntry.model_validate_json, one)) for one in reads.execute()]

    def end_times(self) -> dict[tuple[str, int], float]:
        """Gives when the latest tasks had their first results, by id and run."""
        outcomes = (from_json(row["outcome"]) for _, row in self.redis.xrevrange("task:progress"))
        return {(task_id, run): time for task_id, run, _, time, *_ in outcomes}

    def _tasks(self, ids: Sequence[str]) -> Iterator[OldTask]:
        def read(prefix: str, kind: type[D]) -> list[D | None]:
            return [_parsed(one, kind) for one in self.redis.mget(f"{prefix}:{i}" for i in ids)]

        records, dossiers = read("task:record", TaskRecord), read("grade", Dossier)
        found = [
            (
                brief,
                record,
                dossier if dossier and dossier.answered.brief.run == brief.run else None,
                key,
            )
            for record, dossier, key in zip(
                records, dossiers, read("answer-key", AnswerKey), strict=True
            )
            if (brief := record.brief if record else dossier and dossier.answered.brief)
        ]
        credited = self._marks([f"competence:credited:{b.key}" for b, *_ in found], CreditedMark)
        taught = self._marks([f"memory:taught:{b.origin}" for b, *_ in found], TaughtMark)
        for (brief, record, dossier, key), counts, lessons in zip(
            found, credited, taught, strict=True
        ):
            yield OldTask(
                dossier.answered.brief if dossier else brief,  # only this one kept its vector
                record,
                dossier,
                dossier.own_key if dossier else key,
                counts,
                tuple(mark for mark in lessons if mark.value.version[0] == brief.run),
            )

    def _marks(self, keys: Sequence[str], kind: type[D]) -> list[tuple[D, ...]]:
        versions: TypeAdapter[tuple[D, ...]] = TypeAdapter(tuple[kind, ...])  # type: ignore[valid-type]
        return [
            versions.validate_json(one or "[]") for one in (self.redis.mget(keys) if keys else ())
        ]


def _parsed(stored: str | None, kind: type[D]) -> D | None:
    return None if stored is None else kind.model_validate_json(stored)
