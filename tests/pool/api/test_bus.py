import json

import pytest

from tests.support.scripts import Gate


@pytest.fixture
async def client(pool):
    async with pool.connect(pool.secret("gateway", "client-seed")) as connection:
        yield connection


async def result_of(client, body, subject="tasks.done.*"):
    done = await client.subscribe(subject)
    await client.publish("tasks.submit", body)
    message = await done.next_msg(timeout=60)
    await done.unsubscribe()
    result = json.loads(message.data)
    assert message.subject == f"tasks.done.{result['id']}"
    return result


async def test_plain_client_gets_its_result(pool):
    async with pool.connect(pool.place.output("key", "client").strip()) as client:
        task = {"id": "Sum-1", "prompt": "2 + 2?", "reference": 4}
        result = await result_of(client, json.dumps(task).encode(), "tasks.done.Sum-1")
    assert (result["status"], result["answer"], result["reward"]) == ("done", "4", 1)
    assert (result["grader"], result["structure"]) == ("math", "voting")
    assert len(set(result["team"])) == 3
    assert result["tokens"]["prompt"] > 0
    assert pool.result("Sum-1") == result


async def test_request_is_answered_with_the_id_that_the_task_was_given(pool, client):
    reply = json.loads((await client.request("tasks.submit", b'{"prompt": "Hi"}', 30)).data)
    assert reply["status"] == "queued"
    assert pool.result(reply["id"])["status"] == "done"


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "not valid JSON"),
        (b"\xff\xfe", "not valid JSON"),
        (b"[1]", "JSON object"),
        (b"{}", "prompt"),
        (b'{"prompt": " "}', "blank"),
        (b'{"prompt": "x", "id": "a.>"}', "id"),
        (b'{"prompt": "x", "refrence": 1}', "refrence: unknown field"),
        (b'{"prompt": "x", "structure": "duel"}', "duel"),
        (b'{"prompt": "x", "grader": "vibes"}', "grader"),
        pytest.param(b'{"prompt": "%s"}' % (b"x" * 2_000_000), "256 KiB", id="huge"),
        pytest.param(b"[" * 100_000, "not valid JSON", id="deep"),
    ],
)
async def test_malformed_message_gets_an_error_that_names_the_cause(client, model, body, cause):
    result = await result_of(client, body)
    assert (result["status"], result["failure"]) == ("failed", "invalid")
    assert cause in result["error"]
    assert model.requests == []


async def test_refused_id_is_free_for_the_mended_task(client):
    refused = await result_of(client, b'{"id": "mend", "prompt": ', "tasks.done.mend")
    mended = await result_of(client, b'{"id": "mend", "prompt": "Hi"}', "tasks.done.mend")
    assert (refused["status"], mended["status"]) == ("failed", "done")


async def test_malformed_message_does_not_fail_the_running_task_whose_id_it_names(
    pool, client, model
):
    model.script = gate = Gate()
    pool.submit("Hi", id="busy")
    refused = await result_of(client, b'{"id": "busy"}')
    gate.open()
    assert refused["id"] != "busy"
    assert pool.result("busy")["status"] == "done"


async def test_same_task_again_is_announced_again_and_costs_nothing(client, model):
    body = b'{"id": "twice", "prompt": "Hi"}'
    first = await result_of(client, body)
    calls = len(model.requests)
    assert await result_of(client, body) == first
    assert len(model.requests) == calls
