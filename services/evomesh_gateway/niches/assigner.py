"""Embeds each task once, and places it in a niche."""

import asyncio

import numpy as np

from evomesh.answers.spec.form import AnswerForm
from evomesh.embeddings.vectors import comparable, pack, unpack
from evomesh.messages.learning import Texts, Vectors
from evomesh.records import Niche, TaskRef, Vector
from evomesh.runtime.service import Service
from evomesh.storage.flags import is_frozen
from evomesh.storage.tables import NICHES
from evomesh.task import Task
from evomesh_gateway.niches.assign import absorb, assign_niche, shape_of
from evomesh_gateway.niches.embedder import Embedder, EndpointEmbedder, LocalEmbedder

GENERAL_NICHE = "general"  # of every unnamed task while learning is off
MOST_CENTRES = 256  # further named niches work as usual, but unnamed tasks do not join them


class Sorter:
    def __init__(self, service: Service) -> None:
        endpoint = service.settings.embedding
        self.embedder: Embedder = EndpointEmbedder(endpoint) if endpoint else LocalEmbedder()
        self._redis = service.redis
        self._settings = service.settings
        self.turn = asyncio.Lock()

    async def place(
        self, task: Task, form: AnswerForm, source: TaskRef
    ) -> tuple[str, Vector | None]:
        if not self._settings.learning:
            return task.niche or GENERAL_NICHE, None
        [vector], shape = await self.embedder.embed([task.prompt]), shape_of(form)
        async with self.turn:
            niches = await self._niches_like(vector)
            name = task.niche or assign_niche(vector, shape, niches, self._settings.niches)
            niche = absorb(
                niches.get(name), task.prompt, vector, shape, named=bool(task.niche), source=source
            )
            has_room = name in niches or not niche.named or len(niches) < MOST_CENTRES
            is_news = has_room and niche != niches.get(name)
            if is_news and not await is_frozen(self._redis, self._settings):
                await NICHES.write(self._redis, {name: niche})
        return name, vector

    async def embed(self, asked: Texts) -> Vectors:
        return Vectors(vectors=await self.embedder.embed(asked.texts))

    async def _niches_like(self, vector: Vector) -> dict[str, Niche]:
        """Centres that another embedder made are made again, from the niche's examples."""
        niches = await NICHES.all(self._redis)
        for name, niche in niches.items():
            if not niche.examples:  # all were forgotten, so its next task will be its centre
                niches[name] = niche.replace(
                    centre=pack(vector.model, 0 * unpack(vector)), weight=0, tasks=0
                )
            elif not comparable(niche.centre, vector):
                total = np.sum(
                    [unpack(v) for v in await self.embedder.embed(niche.examples)], axis=0
                )
                centre, weight = pack(vector.model, total), float(np.linalg.norm(total))
                fresh = niche.replace(centre=centre, weight=weight, tasks=len(niche.examples))
                await NICHES.write(self._redis, {name: fresh})
                niches[name] = fresh
        return niches
