"""Reads the rows that every task needs, for concurrent tasks in one round trip."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from redis.asyncio import Redis

from evomesh.runtime.batching import Batcher
from evomesh.storage.store import D, Table


class SharedReads:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis
        self._read = Batcher(self._read_together)

    async def some(self, table: Table[D], fields: Collection[str]) -> dict[str, D]:
        """Reads those of the fields that exist, as they stand now or later."""
        stored = await self._read((table.key, fields)) if fields else {}
        return {field: table.parse(stored[field]) for field in fields if stored[field]}

    async def _read_together(
        self, reads: Sequence[tuple[str, Collection[str]]]
    ) -> list[dict[str, str]]:
        wanted: dict[str, set[str]] = defaultdict(set)
        for key, fields in reads:
            wanted[key].update(fields)
        async with self._redis.pipeline(transaction=False) as pipeline:
            for key, fields in wanted.items():
                pipeline.hmget(key, list(fields))
            replies = zip(wanted, await pipeline.execute(), strict=True)
        stored = {key: dict(zip(wanted[key], values, strict=True)) for key, values in replies}
        return [stored[key] for key, _ in reads]
