"""The pool's one embedder: a local model, or an OpenAI-compatible endpoint."""

import asyncio
import os
import re
import threading
from collections.abc import Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

import numpy as np

from evomesh.config.endpoint import Endpoint
from evomesh.config.settings import Settings
from evomesh.embeddings.default_model import REPOSITORY, embedder_folder
from evomesh.embeddings.vectors import pack, unpack
from evomesh.errors import Unavailable, UserError
from evomesh.hosting.resources import thread_pool
from evomesh.llm.error_kinds import Cause
from evomesh.llm.types import EndpointError
from evomesh.messages.work import TaskSpec
from evomesh.records import Vector
from evomesh.runtime.batching import Batcher
from evomesh.text import CASE_CHARACTERS, clipped
from evomesh_memory.advisor.cases.features import passages
from evomesh_memory.advisor.cases.parts import label_parts
from evomesh_memory.database.transaction import chunks

if TYPE_CHECKING:
    from fastembed import TextEmbedding

BATCH = 32
ENDPOINT_SECONDS = 20
SHORTEST_CHARACTERS = 100
MOST_TOKENS = 512  # in one batch of the local model
MOST_PADDING = 24  # tokens, which cost about as much as one more batch
_TOKEN = re.compile(r"[A-Za-z]+|\d{1,2}|\S")  # roughly


class Embedder:
    """The embedder. It works in small batches, and tenants take turns, so no task waits long."""

    def __init__(self, model: "LocalModel | EndpointModel") -> None:
        self._model = model
        self.close = model.close
        self.fault: str | None = None  # why the model gives no embeddings now
        # A line gives the model one batch at a time, and then goes behind the others.
        self._lines: WeakValueDictionary[object, Batcher[str, Vector]] = WeakValueDictionary()

    async def embed(self, texts: Sequence[str], tenant: str | None = None) -> list[Vector]:
        """Embeds the texts. A long one's vector is the mean of its passages'."""
        parts = [passages(text) for text in texts]
        batches = list(chunks(sorted({one for some in parts for one in some}, key=len), BATCH))
        vectors: dict[str, Vector] = {}

        async def work(number: int) -> None:
            line = self._lines.setdefault((tenant, number), Batcher(self._embed_passages))
            for batch in batches[number :: self._model.at_once]:
                vectors.update(zip(batch, await asyncio.gather(*map(line, batch)), strict=True))

        await asyncio.gather(*map(work, range(min(len(batches), self._model.at_once))))

        def mean(some: Sequence[str]) -> Vector:
            total = np.sum([len(one) * unpack(vectors[one]) for one in some], axis=0)
            return pack(vectors[some[0]].model, total)

        return [vectors[some[0]] if len(some) == 1 else mean(some) for some in parts]

    async def embed_each(self, texts: Sequence[str]) -> Sequence[Vector | None]:
        """Embeds the texts, and gives None for any that the model refuses."""
        try:
            return await self.embed(texts)
        except UserError:
            return [None] if len(texts) == 1 else [(await self.embed_each([t]))[0] for t in texts]

    async def probe_if_down(self) -> None:
        if self.fault:
            await self.embed_each(["Ready?"])

    async def _embed_passages(self, texts: Sequence[str]) -> list[Vector]:
        vectors: dict[str, Vector] = {}
        try:
            for batch in self._model.batches(list(dict.fromkeys(texts))):
                vectors.update(zip(batch, await self._model.embed(batch), strict=True))
        except Unavailable as outage:
            self.fault = str(outage)
            raise
        self.fault = None
        return [vectors[text] for text in texts]


def text_of(spec: TaskSpec) -> str:
    """Gives what to embed. Memory must read the whole of a task that it may answer."""
    return spec.prompt if label_parts(spec.form) else clipped(spec.prompt, CASE_CHARACTERS)


def open_embedder(settings: Settings) -> Embedder:
    return Embedder(EndpointModel(settings.embedding) if settings.embedding else LocalModel())


class LocalModel:
    at_once = min(4, os.cpu_count() or 1)  # batches, each on a thread
    _loading = threading.Lock()

    def __init__(self) -> None:
        self._worker = thread_pool(self.at_once, "embedder")

    @staticmethod
    def batches(texts: Sequence[str]) -> Iterator[list[str]]:
        """A batch is padded to its longest text, so those of like length go together."""
        sizes, batch = {text: len(_TOKEN.findall(text)) for text in texts}, list[str]()
        for text in sorted(sizes, key=sizes.__getitem__):
            padding = sum(sizes[text] - sizes[one] for one in batch)
            if padding > MOST_PADDING or len(batch) * sizes[text] > MOST_TOKENS:
                yield batch
                batch = []
            batch.append(text)
        yield batch

    async def embed(self, texts: Sequence[str]) -> tuple[Vector, ...]:
        return await asyncio.get_running_loop().run_in_executor(self._worker, self._embed, texts)

    async def close(self) -> None:
        self._worker.shutdown(cancel_futures=True)

    def _embed(self, texts: Sequence[str]) -> tuple[Vector, ...]:
        with self._loading:
            model = self._model()
        return tuple(pack(REPOSITORY, row) for row in model.embed(texts))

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
        return TextEmbedding(REPOSITORY, folder, threads=1, specific_model_path=folder)


class EndpointModel:
    at_once = 1

    def __init__(self, endpoint: Endpoint) -> None:
        from evomesh.llm.sending.transport import Connection  # slow to import

        self._endpoint = endpoint
        self._connection = Connection(endpoint)
        self.close = self._connection.close

    @staticmethod
    def batches(texts: Sequence[str]) -> Iterator[list[str]]:
        return chunks(sorted(texts, key=len), BATCH)

    async def embed(self, texts: Sequence[str]) -> tuple[Vector, ...]:
        who = f"The embedding model '{self._endpoint.model}' at {self._endpoint.address}"
        try:
            async with asyncio.timeout(ENDPOINT_SECONDS):
                rows = await self._connection.embeddings(texts)
        except TimeoutError:
            raise Unavailable(f"{who} gave no reply within {ENDPOINT_SECONDS} seconds.") from None
        except EndpointError as error:
            raise Unavailable(str(error)) from error
        if not isinstance(rows, list):
            longest = max(map(len, texts))
            if rows.cause is Cause.TOO_LONG and longest > SHORTEST_CHARACTERS:
                return await self.embed([text[: longest // 2] for text in texts])
            if rows.cause in (Cause.TOO_LONG, Cause.FILTERED, Cause.BAD_REQUEST):
                raise UserError(f"{who} refuses this text (HTTP {rows.status}).")
            cause = f"HTTP {rows.status}" if rows.status else "no connection"
            raise Unavailable(
                f"{who} gave no embeddings ({cause}): check [embedding] in the settings."
            )
        return tuple(pack(self._endpoint.model, row) for row in rows)
