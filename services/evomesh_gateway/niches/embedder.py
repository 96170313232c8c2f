"""The pool's one embedder: a local model, or an OpenAI-compatible endpoint."""

import asyncio
import ctypes
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TYPE_CHECKING

from evomesh.config.endpoint import Endpoint
from evomesh.embeddings.default_model import REPOSITORY, embedder_folder
from evomesh.embeddings.vectors import pack
from evomesh.errors import Unavailable, UserError
from evomesh.llm.error_kinds import Cause
from evomesh.llm.types import EndpointError
from evomesh.records import Vector
from evomesh.text import CASE_CHARACTERS, clipped

if TYPE_CHECKING:
    from fastembed import TextEmbedding

ENDPOINT_SECONDS = 20
SHORTEST_CHARACTERS = 100


class LocalEmbedder:
    def __init__(self) -> None:
        self._worker = ThreadPoolExecutor(1)

    async def embed(self, texts: Sequence[str]) -> tuple[Vector, ...]:
        return await asyncio.get_running_loop().run_in_executor(self._worker, self._embed, texts)

    def _embed(self, texts: Sequence[str]) -> tuple[Vector, ...]:
        return tuple(
            pack(REPOSITORY, row) for row in self._model().embed(_bounded(texts), batch_size=1)
        )

    @staticmethod
    @cache  # fastembed lets a process register a model only once
    def _model() -> "TextEmbedding":
        from fastembed import TextEmbedding  # slow to import
        from fastembed.common.model_description import ModelSource, PoolingType

        folder = str(embedder_folder())
        TextEmbedding.add_custom_model(
            REPOSITORY,
            PoolingType.MEAN,
            normalization=True,
            sources=ModelSource(hf=REPOSITORY),
            dim=384,
        )
        model = TextEmbedding(
            REPOSITORY, folder, threads=1, specific_model_path=folder, enable_cpu_mem_arena=False
        )
        # Loading makes a second copy of the weights, whose memory glibc would keep.
        if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
            trim(0)
        return model


class EndpointEmbedder:
    def __init__(self, endpoint: Endpoint) -> None:
        from evomesh.llm.transport import Connection  # slow to import

        self._endpoint = endpoint
        self._connection = Connection(endpoint)

    async def embed(self, texts: Sequence[str]) -> tuple[Vector, ...]:
        who = f"The embedding model '{self._endpoint.model}' at {self._endpoint.address}"
        try:
            async with asyncio.timeout(ENDPOINT_SECONDS):
                rows = await self._connection.embeddings(_bounded(texts))
        except TimeoutError:
            raise Unavailable(f"{who} gave no reply within {ENDPOINT_SECONDS} seconds.") from None
        except EndpointError as error:
            raise Unavailable(str(error)) from error
        if not isinstance(rows, list):
            longest = max(map(len, _bounded(texts)))
            if rows.cause is Cause.TOO_LONG and longest > SHORTEST_CHARACTERS:
                return await self.embed([text[: longest // 2] for text in texts])
            if rows.cause in (Cause.TOO_LONG, Cause.FILTERED, Cause.BAD_REQUEST):
                raise UserError(f"{who} refuses this text (HTTP {rows.status}).")
            cause = f"HTTP {rows.status}" if rows.status else "no connection"
            raise Unavailable(
                f"{who} gave no embeddings ({cause}): check [embedding] in the settings."
            )
        return tuple(pack(self._endpoint.model, row) for row in rows)


Embedder = LocalEmbedder | EndpointEmbedder


def _bounded(texts: Sequence[str]) -> list[str]:
    """As much as memory keeps of a prompt, so that embedding it again gives the same vector."""
    return [clipped(text, CASE_CHARACTERS) for text in texts]
