"""Homes, snapshots and an export that release 0.1 really wrote."""

import json

import pytest

from evomesh.errors import UserError
from evomesh.format1.leftovers import FORMAT_1_STREAMS
from evomesh_memory.upgrade.old_store import OldStore
from tests.support.format1.checks import assert_knows, labels, roster, seats
from tests.support.format1.story import ORDER, SETTINGS, codeword, reply, ticket
from tests.support.pools import until
from tests.support.scripts import models_toml


def seats_now(pool):
    pool.settle()
    return seats(pool.get("/v1/agents"))


def forget(pool, **order):
    forgotten = pool.post("/v1/forget", order, wait=60)
    assert forgotten["done"]
    return forgotten["tasks"]


def test_a_home_opens_with_all_that_it_held_and_costs_no_model_call(upgrade, own_model):
    pool, said = upgrade("idle")
    assert_knows(pool, said)
    for task_id, old in said["results"].items():
        assert old.items() <= pool.result(task_id).items()
    for task_id, old in said["traces"].items():
        told = [(entry["kind"], entry["agent"], entry["text"]) for entry in pool.trace(task_id)]
        assert told == [(entry["kind"], entry["agent"], entry["text"]) for entry in old]
    assert 'evomesh_tasks_finished_total{status="failed"} 2' in pool.http.get("/metrics").text
    assert own_model.requests == []
    assert (pool.place.home / "format").read_text() == "4\n"


def test_graded_tasks_that_the_caps_had_dropped_are_cases_again(upgrade):
    pool, said = upgrade("idle")
    assert "t20" not in {lesson["source"]["task"] for lesson in said["lessons"]}
    known = labels(pool)
    assert {f"t{n:02}": ticket(n)["reference"] for n in range(1, 30)}.items() <= known.items()
    assert (known["t40"], known["t41"]) == ("shipping", "login")  # both are from feedback
    assert json.loads(known["order"]) == ORDER["reference"]
    # The operator deleted the first, a rollback undid the next two, and the last is ungraded.
    assert known.keys().isdisjoint({"t32", "t35", "t42", "t44"})


def test_nothing_of_the_old_format_is_left(upgrade):
    pool, _ = upgrade("busy")
    with pool.store("memory") as store:
        assert OldStore(store).keys() == set()
    streams = (pool.place.home / "jetstream/jetstream/$G/streams").iterdir
    until(lambda: {folder.name for folder in streams()}.isdisjoint(FORMAT_1_STREAMS))
    assert not (pool.place.home / "snapshots").exists()


def test_an_old_id_is_still_the_same_task(upgrade, own_model):
    pool, said = upgrade("idle")
    assert pool.post("/v1/tasks", ticket(7))["answer"] == said["results"]["t07"]["answer"]
    assert pool.post("/v1/tasks", ORDER)["status"] == "done"
    assert pool.http.post("/v1/tasks", json=ticket(7, prompt="Another.")).status_code == 409
    assert own_model.requests == []
    pool.post("/v1/tasks/unanswered/retry")
    assert pool.result("unanswered")["failure"] == "no_answer"


def test_open_feedback_counts_once(upgrade):
    pool, said = upgrade("idle")
    before = seats(said["agents"])
    for _ in range(2):
        pool.tell("t43", reward=1)
        pool.tell("t42", reward=1)  # a rollback had undone this very feedback
        pool.tell("t40", reward=1)  # this had counted already
        assert seats_now(pool) == before + 6
    pool.tell("t07", reference="login")
    assert (labels(pool)["t07"], seats_now(pool)) == ("login", before + 6)


def test_each_snapshot_can_be_restored_and_that_can_be_undone(upgrade):
    pool, said = upgrade("idle")
    listed = [{**one, "size": 0} for one in pool.get("/v1/snapshots")]
    assert listed == [{**one, "size": 0} for one in said["snapshots"]]
    present, known = pool.snapshot(), {}
    for name, then in said["at_snapshots"].items():
        pool.roll_back(name)
        assert_knows(pool, then)
        known[name] = labels(pool)
    early, late, undo = known.values()
    assert early.keys() == {"sum", *(f"t{n:02}" for n in range(1, 10))}
    assert (late["t20"], undo.keys() - late.keys()) == ("login", {"t35", "t42"})
    pool.roll_back(present)
    assert_knows(pool, said)


def test_the_wait_for_a_scheduled_snapshot_goes_on_from_the_old_home(upgrade):
    pool, said = upgrade("idle", snapshots={"every_hours": 1})  # the homes are older than that
    until(lambda: len(pool.get("/v1/snapshots")) > len(said["snapshots"]))
    assert pool.get("/v1/snapshots")[-1]["kind"] == "scheduled"


def test_feedback_that_a_rollback_undoes_can_be_given_again(upgrade):
    pool, said = upgrade("idle")
    pool.roll_back("early")
    pool.tell("t40", reward=1)
    members = (
        roster(then := said["at_snapshots"]["early"]["agents"]).keys() & pool.result("t40")["team"]
    )
    assert seats_now(pool) == seats(then) + len(members) > seats(then)


def test_forget_reaches_expired_tasks_and_leaves_nothing_on_disk(upgrade):
    pool, said = upgrade("idle")
    assert any(agent["persona"] for agent in said["agents"])
    assert pool.files_with(codeword(2)) and pool.files_with(codeword(0))
    assert {"t00", "t07", "t35"} <= set(forget(pool, tags=["customer-0"]))
    assert not any(agent["persona"] for agent in pool.agents().values())
    assert forget(pool, ids=["t02"]) == ["t02"]
    for number in (0, 2, 7, 35):
        assert pool.files_with(codeword(number)) == []
    pool.roll_back("late")
    assert not any(agent["persona"] for agent in pool.agents().values())


def test_work_that_was_in_the_old_queues_is_done_once(upgrade):
    pool, said = upgrade("busy")
    assert (pool.result("t51")["reward"], pool.result("t43")["reward"]) == (1, 1)
    assert seats_now(pool) == seats(said["agents"]) + 9
    assert labels(pool)["t50"] == "login"
    assert pool.get("/v1/status")["dead_letters"] == []


def test_a_freeze_stands_and_its_feedback_waits_for_the_thaw(upgrade):
    pool, said = upgrade("frozen")
    status = pool.get("/v1/status")
    assert (status["frozen"], status["held_feedback"]) == (True, 2)
    assert_knows(pool, said)
    pool.post("/v1/thaw")
    known = labels(pool)
    assert (known["t45"], known["t46"]) == ("billing", "shipping")  # the second had expired
    assert "t53" not in known  # its reference came in the freeze
    assert seats_now(pool) == seats(said["agents"]) + 6


def test_an_interrupted_rollback_is_finished(upgrade):
    pool, said = upgrade("rolling-back")
    assert_knows(pool, said)
    assert "t20" not in labels(pool)


def test_an_interrupted_forget_is_finished(upgrade):
    pool, _ = upgrade("forgetting")
    until(lambda: not pool.get("/v1/status")["forgetting"])
    for number in (1, 8, 29, 43):
        assert pool.files_with(codeword(number)) == []
    assert "t03" in labels(pool)


def test_a_damaged_snapshot_stops_the_upgrade_and_loses_nothing(old_home):
    pool, said = old_home("idle")
    [file] = (pool.place.home / "snapshots").glob("*.early.json")
    file.write_text(file.read_text()[:-9])
    with pytest.raises(UserError) as ended, pool:
        pass
    assert file.name in str(ended.value)
    file.unlink()
    with pool:
        assert_knows(pool, said)


def test_an_export_opens_and_its_cases_join_the_job_of_later_tasks(released, new_pool, own_model):
    own_model.script, said = reply, json.loads((released / "idle.json").read_text())
    first, second = (new_pool(SETTINGS + models_toml(own_model.url, scripted=5)) for _ in "12")
    first.place.output("import", released / "export.json")
    assert_knows(first, said)
    second.http.post("/v1/import", content=first.http.get("/v1/export").content).raise_for_status()
    assert_knows(second, said)
    second.learn(**ticket(60))
    jobs = {case["id"]: case["job"] for case in second.get("/v1/cases", limit=200)["cases"]}
    assert jobs["t60"] == jobs["t29"] != jobs["order"]
    assert "t00" in forget(second, tags=["customer-0"])
    assert not any(agent["persona"] for agent in roster(second.get("/v1/agents")).values())
