"""Search by cosine over a table of vectors. One stored by another model is embedded again."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

import numpy as np

from evomesh.bus import subjects
from evomesh.config.settings import Settings
from evomesh.embeddings.default_model import REPOSITORY
from evomesh.embeddings.vectors import Array, comparable, unpack
from evomesh.messages.learning import Texts
from evomesh.records import Vector
from evomesh.runtime.service import Service
from evomesh.storage.store import Table

CACHED_VECTORS = 20_000
BATCH = 32

ReadTexts = Callable[[list[str]], Awaitable[dict[str, str]]]


def embedder_name(settings: Settings) -> str:
    return settings.embedding.model if settings.embedding else REPOSITORY


async def embed(service: Service, texts: Sequence[str]) -> tuple[Vector, ...]:
    """The gateway holds the one copy of the embedder."""
    asked = Texts(texts=tuple(texts))
    return (await service.bus.ask(subjects.EMBED, asked, seconds=120)).vectors


class VectorIndex:
    def __init__(self, service: Service, table: Table[Vector], read_texts: ReadTexts) -> None:
        """An id must never stand for a second text."""
        self._service = service
        self._table = table
        self._read_texts = read_texts
        self._cache: dict[str, Array] = {}
        self._cached_like: Vector | None = None
        self._loading = asyncio.Lock()

    async def nearest(self, query: Vector, ids: Sequence[str]) -> list[tuple[str, float]]:
        """Most similar first. Of two alike, the later in `ids`."""
        if query.model != embedder_name(self._service.settings):
            return []  # its task was queued before the embedder changed
        arrays = await self._arrays(ids, like=query)
        if not arrays:
            return []
        found = list(arrays)[::-1]
        cosines = (np.array([arrays[one] for one in found]) @ unpack(query)).round(4)
        return [(found[n], float(cosines[n])) for n in np.argsort(-cosines, kind="stable")]

    async def _arrays(self, ids: Sequence[str], like: Vector) -> dict[str, Array]:
        async with self._loading:
            same_model = self._cached_like and comparable(self._cached_like, like)
            if not same_model or len(self._cache) > CACHED_VECTORS:
                self._cache, self._cached_like = {}, like
            if missing := [one for one in ids if one not in self._cache]:
                stored = await self._table.some(self._service.redis, missing)
                stale = [one for one, vector in stored.items() if not comparable(vector, like)]
                for start in range(0, len(stale), BATCH):
                    stored |= await self._embed_again(stale[start : start + BATCH])
                self._cache |= {one: unpack(v) for one, v in stored.items() if comparable(v, like)}
            return {one: self._cache[one] for one in ids if one in self._cache}

    async def _embed_again(self, ids: list[str]) -> dict[str, Vector]:
        texts = await self._read_texts(ids)
        fresh = dict(zip(texts, await embed(self._service, list(texts.values())), strict=True))
        await self._table.write(self._service.redis, fresh)
        return fresh
