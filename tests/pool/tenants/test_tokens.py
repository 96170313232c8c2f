"""Tokens and bus keys: how they are made and revoked, and what each lets its holder do."""

import asyncio
import json
from types import SimpleNamespace

import httpx2
import nats.errors
import pytest

from evomesh.api.tokens import TokenView
from evomesh.client import Client
from evomesh.errors import Forbidden, NotFound
from evomesh.task import Task
from evomesh_gateway.http.app import build_app
from evomesh_gateway.http.body import api_router
from tests.support.local_pool import LocalPool
from tests.support.pools import assert_one_sentence, until
from tests.support.scripted_model import ScriptedModel
from tests.support.scripts import agreeable
from tests.support.tenants import as_tenant, make_token, with_token


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    with (
        ScriptedModel(lambda request: agreeable(request, "5")) as model,
        LocalPool(tmp_path_factory.mktemp("pool"), model, agents=3) as running,
    ):
        yield running


def test_token_works_until_it_is_revoked_and_is_never_stored(pool):
    printed = pool.place.output("token", "create", "shop", "--role", "app", "--tenant", "acme")
    [secret] = printed.splitlines()
    shop = with_token(pool, secret)
    assert shop.get("/v1/me") == {
        "name": "shop",
        "role": "app",
        "tenant": "acme",
        "operator": False,
    }
    assert pool.files_with(secret) == []
    assert "shop" in (listed := pool.place.output("token", "list"))
    assert secret not in listed
    pool.place.output("token", "revoke", "shop")
    assert shop.http.get("/v1/me").status_code == 401
    assert_one_sentence(pool.place.call("token", "revoke", "shop"), "No token is named")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("admin", "--role", "app"), "is taken"),
        (("a b", "--role", "app"), "name:"),
        (("x", "--role", "review", "--bus"), "must be app"),
        (("x", "--role", "app", "--tenant", "a.b"), "tenant:"),
    ],
)
def test_bad_token_is_refused_with_its_cause(pool, arguments, cause):
    assert_one_sentence(pool.place.call("token", "create", *arguments), cause)


def test_only_an_admin_who_is_bound_to_no_tenant_names_one(pool):
    free = with_token(pool, make_token(pool, "free", "admin"))
    bound = as_tenant(pool, "bound")
    assert free.get("/v1/me", tenant="other")["tenant"] == "other"
    assert bound.http.get("/v1/cases?tenant=other").status_code == 403
    task = {"id": "named", "prompt": "2 + 3?", "tenant": "other"}
    assert bound.http.post("/v1/tasks", json=task).status_code == 403
    assert bound.http.post("/v1/cases", json={"cases": [task]}).status_code == 403
    assert free.http.post("/v1/tasks?tenant=bound", json=task).status_code == 422
    free.post("/v1/tasks", task)
    assert free.get("/v1/tasks/named", tenant="other", wait=60)["status"] == "done"
    assert free.http.get("/v1/tasks/named").status_code == 404


@pytest.mark.parametrize("query", ["tenant=", "tenant=a.b", "tenant=a&tenant=b", "tenant=a%0A"])
def test_bad_name_of_a_tenant_never_falls_back_to_the_default(pool, query):
    assert pool.http.get(f"/v1/tasks?{query}").status_code == 422


def test_commands_act_for_the_tenant_that_they_name(pool):
    task_id = pool.place.json("ask", "2 + 3?", "--reference", "5", "--tenant", "cli")["id"]
    assert task_id in pool.place.output("--tenant", "cli", "cases")
    assert task_id not in pool.place.output("cases")
    file = pool.place.write_tasks([{"id": "row", "prompt": "1 + 4?", "tenant": "cli"}])
    pool.place.output("run", file)
    assert pool.get("/v1/tasks/row", tenant="cli")["status"] == "done"


async def test_client_acts_for_its_tenant(pool):
    url = str(pool.http.base_url)
    async with Client(url, pool.secret("gateway", "token"), tenant="sdk") as client:
        result = await client.solve(Task(prompt="2 + 3?"))
        with pytest.raises(NotFound):
            await client.for_tenant("default").result(result.id)
    async with Client(url, make_token(pool, "sdk", "app", "sdk")) as client:
        assert (await client.result(result.id)).status == "done"
        with pytest.raises(Forbidden, match="needs the role admin"):
            await client.export()


def test_feedback_records_who_gave_it(pool):
    shop, reviewer = as_tenant(pool, "desk", "app"), as_tenant(pool, "desk", "review")
    task_id = shop.solve("2 + 3?")["id"]
    for giver, name, reference in ((shop, "desk-app", "6"), (reviewer, "desk-review", "7")):
        giver.tell(task_id, reference=reference)
        giver.get("/v1/learning", wait=60)
        assert reviewer.get(f"/v1/cases/{task_id}")["given_by"] == name


def test_stream_of_events_ends_with_its_token(pool):
    reviewer = as_tenant(pool, "watched", "review")
    with reviewer.http.stream("GET", "/v1/events") as response:
        lines = response.iter_lines()
        next(lines)
        pool.http.delete("/v1/tokens/watched-review").raise_for_status()
        pool.post("/v1/freeze", tenant="watched")
        assert [line for line in lines if line] == []


async def test_route_that_declares_no_role_is_the_operators_alone():
    routes = api_router()
    routes.get("/new")(lambda: "secret")
    app = build_app(SimpleNamespace(secret=lambda _: "token"), routes)

    async def find(tenant):
        tenant = None if tenant == "all" else tenant
        return TokenView(name="n", role="admin", tenant=tenant, bus=False, created=0)

    app.state.tokens = SimpleNamespace(find=find)
    async with httpx2.AsyncClient(transport=httpx2.ASGITransport(app)) as http:
        for token, status in (("all", 200), ("acme", 403)):
            headers = {"Authorization": f"Bearer {token}"}
            assert (await http.get("http://gateway/v1/new", headers=headers)).status_code == status


async def test_bus_key_sends_tasks_and_feedback_until_it_is_revoked(pool):
    seed = make_token(pool, "wire", "app", "wired", bus=True)
    async with pool.connect(seed, inbox_prefix="tenants.wired.inbox") as client:

        async def request(kind, **fields):
            body = json.dumps({"id": "t1", **fields}).encode()
            return json.loads((await client.request(f"tenants.wired.tasks.{kind}", body, 60)).data)

        done = await client.subscribe("tenants.wired.tasks.done.*")
        assert (await request("submit", prompt="2 + 3?"))["id"] == "t1"
        assert json.loads((await done.next_msg(60)).data)["status"] == "done"
        assert (await request("feedback", reference="6"))["status"] == "done"
        assert "alone" in (await request("submit", prompt="?", tenant="default"))["error"]
        pool.get("/v1/learning", wait=60)
        assert pool.get("/v1/cases/t1", tenant="wired")["given_by"] == "bus"
        pool.http.delete("/v1/tokens/wire").raise_for_status()
        await asyncio.to_thread(until, lambda: not client.is_connected)
    with pytest.raises(nats.errors.Error, match="Authorization"):
        async with pool.connect(seed):
            pass
    assert pool.files_with(seed) == []


@pytest.mark.parametrize(("role", "is_granted"), [("app", False), ("admin", True)])
def test_only_an_admin_can_lift_the_budgets_for_learning(pool, role, is_granted):
    caller, task = as_tenant(pool, f"hurry-{role}", role), {"prompt": "2 + 3?", "reference": "5"}
    caller.result(caller.post("/v1/tasks", task, unhurried=True)["id"])
    [case] = pool.get("/v1/export", tenant=f"hurry-{role}")["cases"]
    assert case["spec"].get("unhurried", False) == is_granted
