"""Three tenants plant markers in all that they send, and none finds another's."""

import asyncio
import contextlib
import json
import re
from types import SimpleNamespace

import pytest

from evomesh.bus import subjects
from evomesh_gateway.access.roles import RANKS
from tests.support.learned import load_trial_cases
from tests.support.local_pool import LocalPool
from tests.support.scripted_model import ScriptedModel
from tests.support.tenants import as_tenant, make_token, markers_in, parrot

pytestmark = pytest.mark.slow

TENANTS = ("default", "acme", "zeta")
ROLES = RANKS[:-1]
SETTINGS = """
meta.every = 0
codream = {to_everyone = true, cluster = 1}
lifecycle = {every = 1, least_tasks = 1, floor = 3, ceiling = 3}
"""
LABELS = {"choices": ["red", "green"], "niche": "colours"}


def plant(tenant, name):
    """Uses the same ids, niches and names as every other tenant, and a few of its own."""
    mark = f"MARK{name}"
    tenant.learn(f"2 + 3, {mark}?", id="right", reference="5", niche=f"sums {mark}")
    load_trial_cases(tenant, {"reference": "6", "niche": "sums"})
    tenant.learn(f"2 + 4, {mark}?", id="wrong", reference="6", niche="sums", tags=["tag"])
    tenant.solve(f"Who is {mark}?", id=f"of-{name}", instruction=mark, context=mark, user=mark)
    tenant.tell(f"of-{name}", reference=mark, comment=mark, batch=mark)
    tenant.solve(f"Greet {mark}.", id="told", niche="sums")
    tenant.tell("told", reference=mark, comment=f"Mind {mark}.", batch=f"of-{name}")
    example = {"prompt": f"The grass of {mark}?", "reference": "green", **LABELS}
    tenant.post("/v1/cases", {"cases": [example], "batch": "file"})
    tenant.post("/v1/lessons", {"text": f"Remember {mark}."})
    for job in ("file", f"of-{name}", mark):
        tenant.http.put(f"/v1/jobs/{job}", json={"instruction": f"Ask {mark}."}).raise_for_status()
    tenant.settle()
    tenant.snapshot(f"of-{name}")
    tenant.snapshot(mark)


@pytest.fixture(scope="module", params=["default", "paper"])
def world(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pool")
    with (
        ScriptedModel(parrot) as model,
        LocalPool(folder, model, SETTINGS, agents=3, preset=request.param) as pool,
    ):
        tokens = {name: {role: as_tenant(pool, name, role) for role in ROLES} for name in TENANTS}
        admins = {name: tokens[name]["admin"] for name in TENANTS}
        for name in reversed(TENANTS):
            plant(admins[name], name)
        yield SimpleNamespace(pool=pool, model=model, tokens=tokens, admins=admins)


def test_no_prompt_or_reply_holds_another_tenants_marker(world):
    for name, tenant in world.admins.items():
        for job in ({"niche": "sums"}, {}, LABELS):
            began = len(world.model.requests)
            result = tenant.learn(f"2 + 4, MARK{name}, again?", **job)
            assert markers_in(json.dumps(result)) <= {name}
            assert any("Remember" in one.text for one in world.model.requests[began:])
    assert all(len(markers_in(one.text)) <= 1 for one in world.model.requests)


def test_each_tenant_has_its_own_lessons_numbers_and_personas(world):
    personas = 0
    for name, tenant in world.admins.items():
        lessons = tenant.get("/v1/lessons", rejected=True)
        dreamt = [one["text"] for one in lessons if one["source"]["dreamt"]]
        assert markers_in(" ".join(dreamt)) == {name}
        assert markers_in(json.dumps(tenant.agents())) == {name}
        assert markers_in(tenant.http.get("/v1/export").text) == {name}
        assert markers_in(json.dumps(world.pool.get("/v1/export", tenant=name))) == {name}
        personas += any(markers_in(agent["persona"]) for agent in tenant.agents().values())
    # Only the paper's lifecycle writes a persona without proof that the agent is ahead.
    assert personas == (len(TENANTS) if world.pool.settings.preset == "paper" else 0)


def test_events_are_those_of_the_tenant_alone(world):
    with contextlib.ExitStack() as streams:
        lines = {}
        for name in TENANTS:
            opened = world.tokens[name]["review"].http.stream("GET", "/v1/events")
            next(stream := streams.enter_context(opened).iter_lines())
            lines[name] = stream
        for name, tenant in world.admins.items():
            tenant.learn(f"Event of MARK{name}?", reference="6", niche=f"sums MARK{name}")
        for name, tenant in world.admins.items():
            tenant.post("/v1/thaw")
            heard = "".join(iter(lines[name].__next__, "event: thaw"))
            assert markers_in(heard) == {name}
            assert set(re.findall(r'"tenant": ?"?(\w+)', heard)) == {name}


async def test_broker_gives_a_tenants_key_its_own_subjects_and_no_other(world):
    every = {one.at() for one in subjects.ALL} | {">", "tenants.>", "_INBOX.>", "inbox.>"}
    for name in TENANTS:
        every |= {one.at(name) for one in subjects.ALL} | {f"tenants.{name}.inbox.>"}
    seeds = {
        "zeta": make_token(world.pool, "wire", "app", "zeta", bus=True),
        "default": world.pool.secret("gateway", "client-seed"),
    }
    for name, seed in seeds.items():
        own = "" if name == "default" else f"tenants.{name}."
        async with world.pool.connect(seed) as client:
            heard = [await client.subscribe(subject) for subject in every]
            written = {re.sub("[*>]", "x", subject) for subject in every}
            for subject in written:
                await client.publish(subject, b"{}")
            await client.flush()
            await client.flush()  # the first one's ping can overtake what was sent before it
            for other, tenant in world.admins.items():
                await asyncio.to_thread(tenant.solve, f"Bus of MARK{other}?", id=f"bus-{name}")
            world.pool.settle()
            await client.flush()
            messages = [await one.next_msg() for one in heard for _ in range(one.pending_msgs)]
        assert markers_in(" ".join(one.data.decode() for one in messages)) == {name}
        refused = set(re.findall(r'for (\w+) to "(.+?)"', " ".join(client.refusals)))
        published = {one for one in written if ("publish", one.lower()) not in refused}
        assert published == {f"{own}tasks.{verb}" for verb in ("submit", "feedback", "results")}
        subscribed = {one for one in every if ("subscription", one.lower()) not in refused}
        inbox = f"{subjects.client_inbox(name)}.>"
        assert (
            {inbox}
            < subscribed
            <= {inbox, f"{own}tasks.done.*", *(f"{own}tasks.done.{t}" for t in TENANTS)}
        )


def names_of(tenant, name):
    """Gives values for each parameter of a path: names that all tenants use, and this one's own."""
    cases, lessons = tenant.get("/v1/cases")["cases"], tenant.get("/v1/lessons")
    return {
        "task_id": ["told", f"of-{name}"],
        "number": [piece["number"] for piece in tenant.get("/v1/tasks/told/details")["feedback"]],
        "case_id": [f"of-{name}", cases[0]["uid"]],
        "lesson_id": [lessons[0]["id"]],
        "name": ["file", f"of-{name}"],
        "agent": ["a01"],
        "service": ["memory"],
        "model": ["evomesh"],
    }


def bodies_for(victim):
    """Gives a body for each call that takes one. Where it can, it aims at the victim's things."""
    return {
        "/v1/tasks": {"prompt": "2 + 4?", "niche": "sums"},
        "/v1/tasks/{task_id}/feedback": {"reward": 0},
        "/v1/chat/completions": {"messages": [{"role": "user", "content": "2 + 4?"}]},
        "/v1/responses": {"input": "2 + 4?"},
        "/v1/cases": {"cases": [{"prompt": "Sky?", "reference": "red", **LABELS}]},
        "/v1/cases/{case_id}": {"reference": "red"},
        "/v1/labels/rename": {"old": ["green"], "new": "lime"},
        "/v1/lessons": {"text": "Be brief."},
        "/v1/jobs/{name}": {"instruction": "Be kind."},
        "/v1/jobs/{name}/try": {"cases": 1},
        "/v1/jobs/{name}/rollback": {},
        "/v1/jobs/{name}/tune": {"tokens": 1},
        "/v1/definitions/similar": {"choices": ["red", "green"]},
        "/v1/snapshots": {},
        "/v1/forget": {"ids": [f"of-{victim}"], "tags": ["tag"]},
    }


def requests_to(path, call, names, bodies):
    """Fails for a new route until the tables above say how to call it."""
    if call["x-role"] != "operator" and "requestBody" in call:
        assert path in bodies, f"add a body for {path} to `bodies_for`"
    parameters = re.findall(r"{(\w+)}", path)
    assert set(parameters) <= names.keys(), f"add the parameters of {path} to `names_of`"
    for place in range(max((len(names[one]) for one in parameters), default=1)):
        values = {one: names[one][place % len(names[one])] for one in parameters}
        yield path.format(**values), bodies.get(path)


@pytest.mark.parametrize(("name", "victim"), [("zeta", "default"), ("default", "acme")])
def test_no_route_shows_or_changes_another_tenants_things_for_any_role(world, name, victim):
    def knowledge():
        world.pool.settle()
        export = world.admins[victim].get("/v1/export")
        snapshots = [one["name"] for one in world.admins[victim].get("/v1/snapshots")]
        tasks = world.admins[victim].get("/v1/tasks")
        kept = export["cases"], export["lessons"], export["jobs"]
        return *kept, tasks, snapshots, world.pool.agents().keys()

    before, found = knowledge(), set()
    names, bodies = names_of(world.admins[victim], victim), bodies_for(victim)
    query = {"task": names["task_id"]}
    paths = world.pool.get("/openapi.json")["paths"]
    del paths["/healthz"]
    calls = [(method, path, call) for path in paths for method, call in paths[path].items()]
    for method, path, call in sorted(calls, key=lambda one: (one[0] != "get", "freeze" in one[1])):
        for url, body in requests_to(path, call, names, bodies):
            for role, caller in world.tokens[name].items():
                http, asked = caller.http, query if path == "/v1/prompts" else {}
                assert http.request(method, url, params={"tenant": victim}).status_code == 403
                with http.stream(method, url, json=body, params=asked) as response:
                    is_allowed = RANKS.index(role) >= RANKS.index(call["x-role"])
                    assert (response.status_code != 403) == is_allowed, (role, method, url)
                    assert response.status_code < 500, (role, method, url)
                    if is_allowed and path != "/v1/events":  # it has a test of its own
                        found |= (markers := markers_in(response.read().decode()))
                        assert markers <= {name}, (role, method, url)
    assert found == {name}
    assert not world.admins[victim].get("/v1/status")["frozen"]
    world.admins[name].post("/v1/thaw")
    assert knowledge() == before
    assert all(len(markers_in(one.text)) <= 1 for one in world.model.requests)
