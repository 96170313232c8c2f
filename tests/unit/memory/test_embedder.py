import threading

import pytest

from evomesh.config.endpoint import Endpoint
from evomesh.embeddings.vectors import pack
from evomesh.errors import Unavailable, UserError
from evomesh.llm.error_kinds import ApiError
from evomesh.llm.sending.transport import Connection
from evomesh_memory.advisor.embedder import BATCH, Embedder, EndpointModel, LocalModel


async def embed_long_text(monkeypatch, refusal):
    async def embeddings(_, texts):
        return refusal if len(texts[0]) > 500 else [[1.0, 0.0]]

    monkeypatch.setattr(Connection, "embeddings", embeddings)
    return await EndpointModel(Endpoint(name="e", model="e")).embed(["word " * 1000])


def test_a_batch_holds_texts_of_like_length_and_few_long_ones():
    short, long = ([f"{name} " * size for name in "abcdefgh"] for size in (10, 200))
    unspaced = "字" * 60
    batches = list(LocalModel.batches([*long, unspaced, *short]))
    assert batches == [short, [unspaced], long[:3], long[3:6], long[6:]]


async def test_text_is_shortened_until_the_endpoint_takes_it(monkeypatch):
    assert (
        len(await embed_long_text(monkeypatch, ApiError(500, "input is too large to process"))) == 1
    )


@pytest.mark.parametrize(("status", "error"), [(400, UserError), (502, Unavailable)])
async def test_refused_text_ends_its_task_and_an_outage_makes_it_wait(monkeypatch, status, error):
    with pytest.raises(error):
        await embed_long_text(monkeypatch, ApiError(status, "No."))


async def test_many_texts_are_embedded_on_several_threads_and_come_back_in_order(monkeypatch):
    both_at_work = threading.Barrier(2, timeout=30)

    def embed(_, texts):
        both_at_work.wait()
        return [pack(text, (1, 0)) for text in texts]

    monkeypatch.setattr(LocalModel, "at_once", 2)
    monkeypatch.setattr(LocalModel, "_embed", embed)
    embedder, texts = Embedder(LocalModel()), [f"text {n}" for n in range(2 * BATCH)]
    assert [vector.model for vector in await embedder.embed(texts)] == texts
    await embedder.close()
