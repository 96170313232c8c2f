"""The feed of results by HTTP, on the bus and by webhook, and tasks' metadata."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from evomesh.sync_client import SyncClient
from tests.support.deliveries import run_deliveries
from tests.support.pools import free_port, until
from tests.support.receiver import SECRET, Receiver
from tests.support.scripted_model import Raw
from tests.support.tenants import as_tenant, make_token
from tests.support.web_server import WebServer


def webhook(name, url, secret_env="HOOK_SECRET", tenant="default"):
    return (
        f'webhooks.{name} = {{url = "{url}", secret_env = "{secret_env}", tenant = "{tenant}"}}\n'
    )


async def test_every_way_gives_every_result_and_change(new_pool, own_model, tmp_path, monkeypatch):
    monkeypatch.setenv("HOOK_SECRET", f"whsec_{'b2xk' * 8} {SECRET}")
    monkeypatch.setenv("ALL_PROXY", f"http://127.0.0.1:{free_port()}")  # not for this machine
    monkeypatch.delenv("no_proxy", raising=False)
    monkeypatch.delenv("NO_PROXY", raising=False)
    with (
        Receiver(free_port(), tmp_path / "got") as receiver,
        WebServer(lambda _: Raw(503, headers={"Retry-After": 600})) as busy,
    ):
        dead = f"http://127.0.0.1:{free_port()}/zqpassword"
        toml = webhook("live", receiver.url) + webhook("dead", dead)
        toml += webhook("busy", busy.url, tenant="acme") + webhook("unsigned", busy.url, "UNSET")
        pool = new_pool(toml, agents=3)
        assert pool.get("/v1/results") == {"results": [], "next": "0"}
        changes = follow_one_task(pool)
        assert all("zqmeta" not in json.dumps(request.body) for request in own_model.requests)
        await check_tenants(pool, changes)
        until(lambda: receiver.results()[-1:] == changes[-1:])
        assert receiver.events()[0]["type"] == "task.result"
        await run_deliveries(pool, receiver, 24)

        def errors():
            return {name: one["error"] for name, one in pool.get("/v1/status")["webhooks"].items()}

        until(lambda: errors()["live"] is None)
        told = errors()
        assert "does not answer" in told["dead"] and "zqpassword" not in told["dead"]
        assert "503" in told["busy"] and "secret" in told["unsigned"]
        assert {request.body["data"]["id"] for request in busy.requests} == {"theirs"}
        assert len(busy.requests) <= 2  # once for each life of the gateway
        assert 'evomesh_webhook_up{name="dead"} 0' in pool.http.get("/metrics").text
        assert told["dead"] in pool.place.call("status").stdout


def follow_one_task(pool):
    metadata = {"order": ["zqmeta", 7]}
    with SyncClient(str(pool.http.base_url), (pool.place.home / "token").read_text()) as client:
        pages = client.follow()
        with ThreadPoolExecutor() as threads:
            waiting = threads.submit(next, pages)
            solved = pool.solve("What is 2 + 2?", id="t1", metadata=metadata)
            assert [one.model_dump(mode="json") for one in waiting.result().results] == [solved]
        assert solved["metadata"] == metadata
        pool.tell("t1", reference="5")
        assert [(one.reward, one.metadata) for one in next(pages).results] == [(0, metadata)]
        pool.undo_last_feedback("t1")
        assert [one.reward for one in next(pages).results] == [None]
        assert client.forget("t1").tasks == ("t1",)
        [erased] = (last := next(pages)).results
        assert (erased.id, erased.erased, erased.answer) == ("t1", True, None)
        assert client.results(last.next, wait=0.1) == last.replace(results=())
    until(lambda: not pool.files_with("zqmeta"))
    left = pool.get("/v1/results")["results"]
    assert left == [erased.model_dump(mode="json")]
    return left


async def check_tenants(pool, defaults):
    acme = as_tenant(pool, "acme", "review")
    chat = {"messages": [{"role": "user", "content": "2 + 2?"}], "metadata": {"a": "b"}}
    acme.post("/v1/chat/completions", chat | {"id": "theirs"})
    page = acme.get("/v1/results")
    assert [(one["id"], one["metadata"]) for one in page["results"]] == [("theirs", {"a": "b"})]
    assert pool.get("/v1/results", tenant="acme") == page
    assert pool.get("/v1/results")["results"] == defaults
    assert list(acme.get("/v1/status")["webhooks"]) == ["busy"]
    assert as_tenant(pool, "acme", "app").http.get("/v1/results").status_code == 403
    assert "after" in acme.http.get("/v1/results?after=x").json()["detail"]
    seed = make_token(pool, "acme-bus", "app", "acme", bus=True)
    async with pool.connect(seed, inbox_prefix="tenants.acme.inbox") as bus:
        assert json.loads((await bus.request("tenants.acme.tasks.results", b"", 30)).data) == page
        refusal = await bus.request("tenants.acme.tasks.results", b'{"tenant": "default"}', 30)
        assert "tenant" in json.loads(refusal.data)["detail"]
        with pytest.raises(TimeoutError):
            await bus.request("tasks.results", b"", 0.3)
