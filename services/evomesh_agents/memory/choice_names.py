"""A choice's own name is the first example of it, before any task has had it for an answer."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from evomesh.embeddings.index import BATCH, embed
from evomesh.embeddings.vectors import cosine
from evomesh.errors import Unavailable, UserError
from evomesh.records import Vector
from evomesh.runtime.service import Service

MOST_CHOICES = 200  # more would hold up the embedder
CACHED_NAMES = 5000

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class NearName:
    choice: str
    cosine: float


class ChoiceNames:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._vectors: dict[str, Vector] = {}

    async def nearest(self, task: Vector, choices: Sequence[str]) -> NearName | None:
        if not 0 < len(choices) <= MOST_CHOICES:
            return None
        if len(self._vectors) > CACHED_NAMES:
            self._vectors = {}
        known = self._vectors
        missing = [choice for choice in choices if choice not in known]
        try:
            for start in range(0, len(missing), BATCH):
                batch = missing[start : start + BATCH]
                known.update(zip(batch, await embed(self._service, batch), strict=True))
        except (Unavailable, UserError) as error:
            log.warning("Recall goes by cases alone: %s", error)
            return None
        names = (NearName(choice, cosine(task, known[choice])) for choice in choices)
        return max(names, key=lambda name: name.cosine)
