"""Cached prompt tokens: how they are counted and billed, and what lets a server cache."""

import pytest

from evomesh.config.endpoint import Price
from tests.support.scripted_model import completion

PRICE = Price(input=10, cached_input=1, cache_write=12.5, output=20)


def with_usage(**usage):
    reply = completion("42")
    reply.body["usage"] = {"prompt_tokens": 1000, "completion_tokens": 10} | usage
    return reply


@pytest.mark.parametrize(
    ("usage", "counts"),
    [
        ({"prompt_tokens_details": {"cached_tokens": 800, "cache_write_tokens": 100}}, (800, 100)),
        ({"prompt_cache_hit_tokens": 800, "prompt_cache_miss_tokens": 200}, (800, 0)),
        ({"cached_tokens": 800, "prompt_tokens_details": None}, (800, 0)),
        ({"cache_read_input_tokens": 800, "cache_creation_input_tokens": 100}, (800, 100)),
        ({"prompt_tokens": 200, "cache_read_input_tokens": 800}, (800, 0)),
        ({"prompt_tokens": 900, "cache_read_input_tokens": 100, "total_tokens": 1010}, (100, 0)),
        ({"prompt_tokens_details": {"cached_tokens": 1024, "cache_write_tokens": 9}}, (1000, 0)),
        ({"prompt_tokens_details": {"cached_tokens": None, "cache_write_tokens": -1}}, (0, 0)),
    ],
)
async def test_cached_tokens_are_billed_at_their_own_rates(model, usage, counts):
    local, (read, written) = model(with_usage(**usage), price=PRICE), counts
    await local.ask()
    await local.ask()
    billed = local.client.endpoint.billed([call.tokens for call in local.calls])
    used = (billed + billed).by_model["local"]
    assert (used.prompt, used.cached, used.cache_write) == (4000, 4 * read, 4 * written)
    each = (1000 - read - written) * 10 + read + written * 12.5 + 10 * 20
    assert used.cost == pytest.approx(4 * each / 1e6)


def test_cached_tokens_without_a_rate_cost_as_much_as_others():
    assert Price(input=2, output=0).of(1e6, 0, cached=5e5, cache_write=1e5) == 2
    assert Price(input=2, output=0, cached_input=0).of(1e6, 0, cached=5e5) == 1
