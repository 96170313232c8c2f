"""Cached prompt tokens: how they are counted and billed, and what lets a server cache."""

import pytest

from evomesh.answers.spec.form import AnswerForm
from evomesh.config.endpoint import Price
from evomesh.messages.briefing import PromptMemory
from evomesh_agents.prompting import compose
from tests.support import samples
from tests.support.scripted_model import Raw, completion, error

PRICE = Price(input=10, cached_input=1, cache_write=12.5, output=20)
RULES = "Route this ticket by the house rules. " * 150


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


def prompt(instruction=RULES, **memory):
    form = AnswerForm(kind="choice", choices=("billing", "login"))
    spec = samples.spec(instruction=instruction, form=form)
    return compose(spec, PromptMemory(**memory), (), "", answering=True)


async def test_tasks_of_a_job_share_their_first_message_and_cache_key(model):
    local = model("42")
    await local.ask(prompt(persona="You are Ann.", advice=("Be brief.",), shortlist=("login",)))
    await local.ask(prompt(persona="You are Bob.", shortlist=("billing",)))
    await local.ask(prompt(RULES + "And more."))
    ann, bob, other = local.server.requests
    assert ann.messages[0] == bob.messages[0]
    assert ann.body["prompt_cache_key"] == bob.body["prompt_cache_key"]
    assert ann.body["prompt_cache_key"] != other.body["prompt_cache_key"]
    assert [turn["role"] for turn in ann.messages] == ["system", "user", "assistant", "user"]
    assert all(text in ann.messages[1]["content"] for text in ("Ann", "Be brief.", "- login"))
    assert ann.last_user == "2 + 2?"


async def test_breakpoint_ends_the_fixed_part_once_the_server_reports_writes(model):
    local = model(with_usage(prompt_tokens_details={"cache_write_tokens": 900}))
    messages = prompt(advice=("Be brief.",), as_examples=False)  # as under the paper's preset
    for _ in range(2):
        await local.ask(messages)
    whole, (fixed, rest) = (request.messages[0]["content"] for request in local.server.requests)
    assert whole == fixed["text"] + rest["text"] and "Be brief." in rest["text"]
    assert fixed["prompt_cache_breakpoint"] and fixed["text"] == messages[0].content


@pytest.mark.parametrize("is_named", [True, False])
@pytest.mark.parametrize("hint", ["prompt_cache_key", "prompt_cache_breakpoint"])
async def test_refused_hint_costs_nothing_else(model, caplog, hint, is_named):
    refusal = error(400, f"{hint} is not supported") if is_named else Raw(400, "Bad Request")
    local = model(lambda r: refusal if hint in repr(r.body) else completion("42"), price=PRICE)
    await local.ask(prompt(), schema={"type": "string"})
    local.server.requests.clear()
    await local.ask(prompt(), schema={"type": "string"})
    [request] = local.server.requests
    assert request.schema and repr(request.body).count("prompt_cache_") == 1
    [line] = caplog.messages
    assert hint in line
