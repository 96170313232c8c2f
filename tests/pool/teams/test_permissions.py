import json

import nats
import pytest

from evomesh.bus import subjects
from evomesh.bus.nkeys import agent_seed, new_seed
from evomesh.identities import SERVICES
from tests.support.pools import until
from tests.support.scripts import Gate


def as_agent(pool, agent):
    return pool.connect(agent_seed(pool.secret("agents", "agent-secret"), agent))


async def refused(client):
    """The subjects that the broker has refused so far. One flush is no barrier for that."""
    await client.flush()
    await client.flush()
    return {refusal.split('"')[1] for refusal in client.refusals}


async def publishable(client, candidates):
    for subject in candidates:
        await client.publish(subject, b"probe")
    denied = await refused(client)
    return {subject for subject in candidates if subject.lower() not in denied}


async def subscribable(client, candidates):
    for subject in candidates:
        await client.subscribe(subject)
    denied = await refused(client)
    return {subject for subject in candidates if subject.lower() not in denied}


async def test_broker_allows_exactly_the_edges_of_the_topology(pool):
    for structure in ("voting", "debate", "generator-critic", "decompose"):
        pool.solve("2 + 2?", structure=structure)
    pool.settle()
    agents, allowed = pool.agents(), set()
    assert len(agents) == 20
    every_pair = [f"mesh.{sender}.{receiver}" for sender in agents for receiver in agents]
    for agent in agents:
        async with as_agent(pool, agent) as client:
            mine = [tuple(s.split(".")[1:]) for s in await publishable(client, every_pair)]
        assert all(sender == agent for sender, _ in mine)
        allowed.update(mine)
    assert allowed == pool.edges()
    assert len(allowed) >= 6


async def test_agent_reaches_nothing_but_its_own_subjects(pool):
    others = [subject.at("a02", "a03") for subject in subjects.ALL]
    others += ["$JS.API.INFO", "$SYS.REQ.SERVER.PING", "_INBOX.x", "inbox.grader.x"]
    async with pool.connect(pool.place.output("key", "a01").strip()) as client:
        assert await publishable(client, [*others, "up.a01.probe"]) == {"up.a01.probe"}
    async with as_agent(pool, "a01") as client:
        wanted = [*others, ">", "mesh.>", "tasks.done.*", "mesh.*.a01"]
        assert await subscribable(client, wanted) == {"mesh.*.a01"}


async def test_client_and_observer_have_only_their_own_rights(pool):
    everything = [subject.at("a02", "a03") for subject in subjects.ALL] + ["$JS.API.INFO"]
    inner = set(everything) - {"tasks.submit", "tasks.feedback", "tasks.results"}
    async with pool.connect(pool.secret("gateway", "client-seed")) as client:
        assert await publishable(client, inner) == set()
    async with pool.connect(pool.secret("gateway", "client-seed")) as client:
        assert await subscribable(client, [*everything, "inbox.>"]) == {"tasks.done.a02"}
    async with pool.connect(pool.secret("gateway", "observer-seed")) as observer:
        assert await publishable(observer, everything) == set()
    async with pool.connect(pool.secret("gateway", "observer-seed")) as observer:
        heard = await subscribable(observer, everything)
        assert heard == {
            "tasks.done.a02",
            "tenants.a02.tasks.done.a03",
            "mesh.a02.a03",
            "events.a02",
        }


@pytest.mark.parametrize("credentials", [{}, {"nkeys_seed_str": new_seed()}], ids=["none", "own"])
async def test_stranger_cannot_connect(pool, credentials):
    with pytest.raises(nats.errors.Error, match="Authorization"):
        await nats.connect(pool.nats_url, allow_reconnect=False, **credentials)


async def test_only_the_grader_may_ask_for_an_open_tasks_reference(pool):
    askers = set()
    for service in SERVICES:
        async with pool.connect(pool.secret(service, "bus-seed")) as client:
            if await publishable(client, [subjects.EVIDENCE.at()]):
                askers.add(service)
    assert askers == {"grader"}


def test_open_tasks_reference_is_in_the_database_alone(pool, model):
    model.script = gate = Gate()
    pool.submit("The password?", reference="zqswordfish")
    until(lambda: gate.held)
    holders = {file.parent for file in pool.files_with("zqswordfish")}
    gate.open()
    assert holders == {pool.settings.folder.database.parent}


async def test_reference_reaches_neither_a_prompt_nor_the_observer(pool, model):
    async with pool.connect(pool.secret("gateway", "observer-seed")) as observer:
        heard = []

        async def keep(message):
            heard.append(message.data.decode())

        for subject in ("mesh.>", "events.>"):
            await observer.subscribe(subject, cb=keep)
        done = await observer.subscribe("tasks.done.*")
        assert await refused(observer) == set()
        pool.submit("The password?", reference="swordfish", structure="debate")
        assert json.loads((await done.next_msg(60)).data)["reward"] == 0
    assert len(heard) >= 6
    assert "swordfish" not in "".join(heard + [request.text for request in model.requests])


async def test_isolated_agent_cannot_send_and_still_receives(pool):
    isolated, teammate, _ = pool.solve("2 + 2?", structure="debate")["team"]
    pool.settle()
    assert "is isolated" in pool.place.output("isolate", isolated)
    assert pool.agents()[isolated]["state"] == "isolated"
    assert all(sender != isolated for sender, _ in pool.edges())
    async with as_agent(pool, isolated) as cut, as_agent(pool, teammate) as other:
        assert await publishable(cut, [f"mesh.{isolated}.{teammate}"]) == set()
        inbox = await cut.subscribe(f"mesh.*.{isolated}")
        await cut.flush()
        await cut.flush()  # the first one's ping can overtake what was sent before it
        await other.publish(f"mesh.{teammate}.{isolated}", b"still there?")
        assert (await inbox.next_msg(30)).data == b"still there?"


def test_isolated_agent_gets_no_work_until_it_is_restored(trio):
    trio.post("/v1/agents/a02/isolate")
    assert set(trio.solve("Hi")["team"]) == {"a01", "a03"}
    assert "a02 is active" in trio.place.output("restore", "a02")
    assert set(trio.solve("Hi")["team"]) == {"a01", "a02", "a03"}


def test_task_fails_clearly_when_everyone_is_isolated(trio):
    for agent in trio.agents():
        trio.post(f"/v1/agents/{agent}/isolate")
    result = trio.solve("Hi")
    assert (result["status"], result["failure"]) == ("failed", "no_agents")
    assert "evomesh restore" in result["error"]


@pytest.mark.parametrize("now", [False, True], ids=["edge held", "edge cut"])
def test_teammates_prompt_holds_a_message_only_if_its_edge_stands(trio, model, now):
    model.script = gate = Gate(lambda request: f"Says {request.model}. Answer: {request.model[-1]}")
    task_id = trio.submit("Pick a number.", structure="debate", grader="math")
    anchor, teammate, cut = trio.team_of(task_id)
    until(lambda: len(gate.held) == 3)
    trio.post(f"/v1/agents/{cut}/isolate", now=now)
    assert ((cut, anchor) in trio.edges()) == (not now)
    gate.open()
    assert trio.result(task_id)["status"] == "done"
    read = "".join(request.text for request in model.requests if request.model == anchor)
    assert f"Says {teammate}" in read
    assert any(f"Says {cut}" in r.text for r in model.requests if r.model != cut) == (not now)
    until(lambda: all(sender != cut for sender, _ in trio.edges()))


def test_team_finishes_without_its_anchor_once_that_is_cut(trio, model):
    model.script = gate = Gate(lambda request: f"Answer: {request.model[-1]}")
    task_id = trio.submit("Pick a number.", grader="math")
    anchor, complement, _ = trio.team_of(task_id)
    trio.post(f"/v1/agents/{anchor}/isolate", now=True)
    gate.open()
    assert trio.result(task_id)["answer"] == complement[-1]
