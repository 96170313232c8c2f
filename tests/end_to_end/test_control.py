"""One learning pool, with detection on, kept in hand by its operator. A niche for each test."""

import contextlib
import json
import os
import re
import signal
from pathlib import Path

import pytest

from tests.support.pools import Workplace, until
from tests.support.scripted_model import ScriptedModel
from tests.support.scripts import Gate, agreeable, filled, models_toml
from tests.support.ticket_world import (
    DESKS,
    accuracy,
    follow_examples,
    route,
    run_with_late_corrections,
    tickets,
)

SETTINGS = """
recall = false
snapshots.keep = 3
meta.hang_seconds = 600  # a reply that a test holds back is no hang
lifecycle = {{floor = 6, ceiling = 7, least_tasks = 1}}
embedding = {{model = "words", base_url = "{url}"}}
"""
VOTE = {"structure": "voting"}


@pytest.fixture(scope="module")
def server():
    with ScriptedModel(follow_examples, name=None) as running:
        yield running


@pytest.fixture(scope="module")
def shared_controlled(tmp_path_factory, server):
    place = Workplace(tmp_path_factory.mktemp("control"))
    toml = SETTINGS.format(url=server.url) + models_toml(server.url, usual=4, dissenter=2)
    (place.folder / "evomesh.toml").write_text(toml)
    with place.up() as running:
        yield running


@pytest.fixture
def pool(shared_controlled, server):
    server.script = follow_examples
    shared_controlled.settle()
    return shared_controlled


def tell(pool, task_id, **feedback):
    pool.post(f"/v1/tasks/{task_id}/feedback", feedback)


def knowledge(pool):
    pool.settle()
    tables = pool.get("/v1/export")["tables"]
    tables["roster:ledger"]["books"].pop("born")
    return tables


def seats(pool, niche):
    pool.settle()
    profiles = knowledge(pool)["competence:profiles"].values()
    return sum(profile["niches"].get(niche, {"tasks": 0})["tasks"] for profile in profiles)


def answers_held(pool, niche):
    pool.settle()
    lessons = pool.get("/v1/lessons", niche=niche, experiences=True)
    return {lesson["case"]["answer"] for lesson in lessons if lesson["case"]}


def roll_back(pool, name):
    return pool.post(f"/v1/snapshots/{name}/rollback")["undo"]["name"]


def files_with(pool, marker):
    def has_it(file):
        with contextlib.suppress(FileNotFoundError):  # the running servers delete and rename files
            return file.is_file() and marker.encode() in file.read_bytes()

    files = (Path(folder, name) for folder, _, names in os.walk(pool.place.home) for name in names)
    return list(filter(has_it, files))


def test_late_corrections_alone_raise_accuracy_and_count_against_nobody(pool):
    accuracies = run_with_late_corrections(pool, 72, lag=24, step=12, niche="late", **VOTE)
    assert max(accuracies[:2]) < 0.5 < 0.9 < accuracies[-1]
    assert {agent["state"] for agent in pool.agents().values()} == {"active"}
    tables = knowledge(pool)
    means = ("competence:profiles", "competence:paths", "leadlearn:bank", "roster:forms")
    assert [tables[name] for name in (*means, "memory:baselines")] == [{}] * 5
    assert {lesson["record"]["uses"] for lesson in tables["memory:lessons"].values()} == {0}


def test_fifty_wrong_corrections_are_undone_by_replacing_them_and_by_a_rollback(pool):
    def score(name):
        pool.settle()
        return accuracy(route(pool, tickets(12, name), niche="wrong", **VOTE), tickets(12, name))

    def send(desk_of):
        for ticket, desk in fifty:
            tell(pool, ticket["id"], reference=desk_of(desk))

    route(pool, seeds := tickets(12, "seed"), niche="wrong", **VOTE)
    for ticket, desk in seeds:  # with a comment, it reaches every agent
        tell(pool, ticket["id"], reference=desk, comment="Checked.")
    pool.settle()
    route(pool, fifty := tickets(50, "fifty"), niche="wrong", **VOTE)
    pool.post("/v1/snapshots", {"name": "sound"})
    assert score("before") == 1
    send(lambda desk: DESKS[DESKS.index(desk) - 1])
    assert score("spoilt") < 0.5
    undo = roll_back(pool, "sound")
    assert score("rolled") == 1
    roll_back(pool, undo)
    assert score("undone") < 0.5
    send(str)
    assert score("replaced") == 1


def test_task_counts_once_across_a_rollback_and_its_undoing(pool):
    [result] = route(pool, [({"prompt": "invoice"}, "billing")], niche="marks", **VOTE)
    before = knowledge(pool)
    name = pool.post("/v1/snapshots")["name"]
    tell(pool, result["id"], reference=result["answer"])
    after = knowledge(pool)
    undo = roll_back(pool, name)
    assert (knowledge(pool), seats(pool, "marks")) == (before, 0)
    tell(pool, result["id"], reference=result["answer"])
    assert (seats(pool, "marks"), answers_held(pool, "marks")) == (3, {result["answer"]})
    roll_back(pool, undo)
    assert knowledge(pool) == after
    tell(pool, result["id"], reference="login")
    assert (seats(pool, "marks"), answers_held(pool, "marks")) == (3, {"login"})


def test_rollback_keeps_isolations_and_tasks_in_flight_and_snapshots_are_bounded(pool, server):
    names = [pool.post("/v1/snapshots")["name"] for _ in range(4)]
    kept = pool.get("/v1/snapshots")
    assert [one["name"] for one in kept if one["kind"] == "manual"] == names[1:]
    assert pool.http.post(f"/v1/snapshots/{names[0]}/rollback").status_code == 404
    agent = next(iter(pool.living()))
    pool.post(f"/v1/agents/{agent}/isolate")
    server.script = gate = Gate(follow_examples)
    task_id = pool.submit("parcel", choices=DESKS, reference="shipping", niche="flight", **VOTE)
    until(lambda: gate.held)
    assert "To undo" in pool.place.output("rollback", names[-1])
    gate.open()
    assert (pool.result(task_id)["status"], seats(pool, "flight")) == ("done", 3)
    assert pool.agents()[agent]["state"] == "isolated"
    pool.post(f"/v1/agents/{agent}/restore")


def test_new_feedback_withdraws_the_old_reference_and_comment(pool):
    task_id = pool.solve("tax", choices=DESKS, niche="replaced", **VOTE)["id"]
    tell(pool, task_id, reference="login", comment="Ask the astrologer.")
    pool.settle()
    assert pool.get("/v1/lessons", search="astrologer")
    tell(pool, task_id, reward=1)
    assert "astrologer" not in json.dumps(knowledge(pool))
    assert "login" not in answers_held(pool, "replaced")


def test_bad_rows_are_named_before_any_is_sent(pool):
    task_id = pool.solve("tax", choices=DESKS, niche="rows", **VOTE)["id"]
    rows = [(task_id, "login"), ("expired", "login"), (task_id, "nowhere")]
    name = pool.place.write_tasks([{"id": one, "reference": desk} for one, desk in rows])
    refusal = pool.place.call("feedback", "--file", name).stderr
    assert re.search(r"line 2: .* open to feedback, for 30 days.*\n.*line 3: .*choices", refusal)
    assert answers_held(pool, "rows") == set()
    assert pool.place.json("feedback", "--file", name, "--skip-bad")["sent"] == 1
    assert answers_held(pool, "rows") == {"login"}


def test_frozen_pool_uses_what_it_knows_and_keeps_feedback_for_the_thaw(pool, server):
    pool.learn("repair one", choices=DESKS, reference="returns", niche="ice", **VOTE)
    pool.post("/v1/freeze")
    before = knowledge(pool)
    pool.kill("gateway")
    until(pool.healthy)
    assert pool.learn("repair two", choices=DESKS, reference="returns", niche="ice")["reward"] == 1
    pool.learn("lockout", choices=DESKS, reference="shipping", niche="new while frozen")
    server.script = agreeable  # or a team of dissenters would answer "shipping"
    task_id = pool.solve("captcha", choices=DESKS, niche="ice")["id"]
    tell(pool, task_id, reference="login")
    name = pool.post("/v1/snapshots")["name"]
    tell(pool, task_id, reference="shipping")
    roll_back(pool, name)
    assert (knowledge(pool), pool.result(task_id)["reward"]) == (before, 0)
    assert pool.get("/v1/status")["held_feedback"] == 1
    assert pool.post("/v1/thaw") == {"frozen": False, "feedback": 1}
    assert answers_held(pool, "ice") == {"returns", "login"}


def parrot(request):
    """Repeats a marker in every lesson, reflection and persona that it could have come into."""
    marker = re.search(r"zq\w+", request.text)
    if marker and request.fields & {"reflection", "differences", "principle", "lesson", "persona"}:
        return filled(request.schema, f"You are told {marker[0]}.")
    return agreeable(request)


def test_forgotten_text_is_nowhere_and_no_rollback_brings_it_back(pool, server):
    server.script, marker = parrot, "zqxjkvwmarker"
    task = {"choices": DESKS, "tags": [f"{marker}@example.com"], **VOTE}
    pool.learn(f"{marker} wrote", id="own", reference="login", niche=f"of {marker}", **task)
    pool.learn(f"{marker} again", id="shared", reference="billing", niche="shared", **task)
    pool.learn(f"{marker} once", id="reused", reference="billing", niche="shared", **task)
    tell(pool, "shared", reference="billing", comment=f"{marker} is a regular.")
    while marker not in json.dumps([agent["persona"] for agent in pool.agents().values()]):
        pool.learn(
            "tax", choices=DESKS, reference="billing", niche="shared", tags=["filler"], **VOTE
        )
    pool.learn("untouched", id="other", choices=DESKS, niche="shared", **VOTE)
    pool.post("/v1/snapshots", {"name": "knowing"})
    with pool.store("gateway") as store:  # as it would after 30 days
        store.delete("task:record:own", "task:record:reused", "answer-key:reused")
    with pool.store("structures") as store:  # a trace never outlasts its record
        store.delete("trace:entries:reused")
    pool.learn("unrelated", id="reused", choices=DESKS, niche="shared", **VOTE)
    assert {file.parent.name for file in files_with(pool, marker)} >= {"snapshots", "appendonlydir"}

    forgotten = pool.place.json("forget", "--tag", task["tags"][0], "--tag", "filler")
    assert {"own", "shared"} <= set(forgotten["tasks"])
    assert files_with(pool, marker) == []
    roll_back(pool, "knowing")
    server.requests.clear()
    pool.learn("wrote again", choices=DESKS, reference="login", niche="shared")
    paths = ("export", "agents", "lessons?experiences=1", "tasks", "progress", "topology/history")
    seen = [pool.http.get(f"/v1/{path}").text for path in (*paths, "tasks/shared/trace")]
    assert marker not in "".join([*seen, *(request.text for request in server.requests)])
    assert pool.result("other")["status"] == pool.result("reused")["status"] == "done"
    assert "shared" in pool.get("/v1/progress")["niches"]
    assert answers_held(pool, "shared") == {"login"}


@pytest.mark.parametrize("held", ["answer", "reflection"])
def test_task_or_dream_in_flight_is_forgotten_even_across_a_crash(pool, server, held):
    marker = f"zqflying{held}"
    server.script = gate = Gate(parrot, lambda request: held in request.fields)
    task = {"prompt": marker, "choices": DESKS, "reference": "login", "niche": "shared", **VOTE}
    task_id = pool.post("/v1/tasks", task, unhurried=True)["id"]
    until(lambda: gate.held)
    assert pool.post("/v1/forget", {"ids": [task_id]}, wait=0) == {
        "tasks": [task_id],
        "done": False,
    }
    assert pool.http.post("/v1/tasks", json={"id": task_id, "prompt": "?"}).status_code == 409
    if held == "reflection":
        pool.kill("gateway")
    gate.open()
    until(lambda: pool.healthy() and not pool.get("/v1/status")["forgetting"])
    assert files_with(pool, marker) == []
    assert marker not in json.dumps(knowledge(pool))


def test_after_a_restart_a_new_model_reopens_estimates_and_silence_is_acceptance(pool):
    """Last, since it ends the shared pool."""

    def reopened(running):
        agents = running.living().values()
        return not any(
            sum(agent["tasks"].values()) for agent in agents if agent["model"] == "usual"
        )

    for _ in range(2):
        pool.learn("tax", choices=DESKS, reference="billing", niche="old model", **VOTE)
    before, settings = knowledge(pool), pool.place.folder / "evomesh.toml"
    assert not reopened(pool)
    pool.process.send_signal(signal.SIGINT)
    pool.process.wait()
    added = "feedback.accept_after_days = 1e-5\nsnapshots.every_hours = 1e-3\n"
    settings.write_text(added + settings.read_text().replace('model = "usual"', 'model = "large"'))
    with pool.place.up() as running:
        until(lambda: not knowledge(running)["roster:ledger"]["books"]["pending"])
        assert reopened(running)
        assert knowledge(running)["memory:buckets"] == before["memory:buckets"]
        running.post("/v1/freeze")  # so that the correction is sure to be in time
        wrong, right = (running.solve(text, choices=DESKS, niche="quiet", **VOTE) for text in "xy")
        tell(running, wrong["id"], reference="login")
        running.post("/v1/thaw")
        until(lambda: running.result(right["id"])["reward"] == 1)
        until(lambda: not running.get("/v1/status")["held_feedback"])  # one may just miss the thaw
        assert (seats(running, "quiet"), running.result(wrong["id"])["reward"]) == (6, 0)
        until(lambda: "scheduled" in {one["kind"] for one in running.get("/v1/snapshots")})
