"""A backup of a running pool, restored into another home."""

import gzip

import pytest

from tests.support.format1.story import reply, ticket
from tests.support.learned import knowledge, load_trial_cases, seats
from tests.support.pools import assert_one_sentence, until
from tests.support.scripts import Gate
from tests.support.tenants import as_tenant, make_token, with_token

SETTINGS = {"agents": 4, "meta": {"evaluate": False, "every": 0}, "lifecycle": {"every": 0}}


def voted(number, **fields):
    return ticket(number, structure="voting", **fields)


@pytest.fixture
def taught(new_pool, own_model):
    own_model.script = reply
    pool = new_pool(**SETTINGS, codream={"cluster": 1})
    for number in range(3):
        pool.learn(**voted(number))
    return pool


def test_a_restored_pool_knows_the_same_and_dreams_nothing_again(taught, new_pool, own_model):
    load_trial_cases(taught, riddle := {"reference": "7", "niche": "riddles"})
    taught.learn("A riddle?", **riddle)
    taught.snapshot("three")
    taught.learn(**voted(3, prompt="Zero \0 and é."))
    taught.post("/v1/agents/a02/isolate")
    acme = as_tenant(taught, "acme", "app")
    theirs = acme.solve(**voted(4))
    known, trace = knowledge(taught), taught.trace("t02")
    assert any(lesson["trial"] for lesson in known["lessons"].values())
    taught.place.output("backup", "pool.gz")
    own_model.requests.clear()
    restored = new_pool(**SETTINGS)
    restored.place.output("backup", "--restore", taught.place.folder / "pool.gz")
    assert (knowledge(restored), restored.trace("t02")) == (known, trace)
    assert restored.http.get("/v1/tasks/t04", headers=acme.http.headers).json() == theirs
    assert own_model.requests == []
    restored.roll_back("three")
    assert seats(restored, "support") == 9
    assert restored.post("/v1/forget", {"tags": ["customer-1"]})["tasks"] == ["t01"]


@pytest.mark.parametrize("route", ["sqlite to postgresql", "postgresql to sqlite"])
@pytest.mark.usefixtures("all_to_the_grader")
def test_open_tasks_and_open_feedback_count_once_after_a_move(
    route, new_pool, new_database, own_model
):
    own_model.script = reply
    source, target = (
        new_pool(**SETTINGS, database_url=new_database() if kind == "postgresql" else None)
        for kind in route.split(" to ")
    )
    for number in (0, 1):
        source.learn(**voted(number, reference=None))
    source.stop("grader")
    source.tell("t00", reward=1)
    own_model.script = gate = Gate(reply)
    source.post("/v1/tasks", voted(3))
    until(lambda: gate.held)
    backup = source.http.get("/v1/backup").content
    gate.open()
    target.http.post("/v1/backup", content=backup).raise_for_status()
    target.tell("t01", reward=1)
    assert (target.result("t03")["reward"], target.learn(**voted(6))["reward"]) == (1, 1)
    assert (target.result("t00")["reward"], seats(target, "support")) == (1, 12)


def test_a_backup_that_cannot_be_restored_changes_nothing(taught, new_pool):
    backup, empty = taught.http.get("/v1/backup").content, new_pool(**SETTINGS)
    later = gzip.compress(b'{"evomesh_backup": 99}\n')
    for pool, content, cause in (
        (taught, backup, "empty home"),
        (empty, backup[:-20], "damaged"),
        (empty, taught.http.get("/v1/export").content, "not an evomesh backup"),
        (empty, later, "format 99"),
    ):
        before = knowledge(pool)
        (pool.place.folder / "bad.gz").write_bytes(content)
        assert_one_sentence(pool.place.call("backup", "--restore", "bad.gz"), cause)
        assert knowledge(pool) == before
    assert as_tenant(taught, "acme", "admin").http.get("/v1/backup").status_code == 403


def test_a_restore_keeps_revoked_tokens_revoked_and_lists_the_others(new_pool):
    pool = new_pool(**SETTINGS)
    leaked, kept = (make_token(pool, name, "admin") for name in ("leaked", "kept"))
    make_token(pool, "feed", "app", bus=True)
    pool.place.output("backup", "pool.gz")
    for name in ("leaked", "feed"):
        pool.place.output("token", "revoke", name)
    renewed = make_token(pool, "leaked", "admin")
    revoked, brought = pool.place.output("backup", "--restore", "pool.gz").split("It brought")
    assert "stay revoked: leaked, feed." in revoked
    assert "kept" in brought and "leaked" not in brought
    replies = [with_token(pool, one).http.get("/v1/me") for one in (leaked, kept, renewed)]
    assert [one.status_code for one in replies] == [401, 200, 200]
    assert {one["name"] for one in pool.get("/v1/tokens")} == {"leaked", "kept"}


def test_a_backup_holds_no_context_and_its_open_task_can_be_sent_again(new_pool, own_model):
    source, target = new_pool(**SETTINGS), new_pool(**SETTINGS)
    own_model.script = gate = Gate()
    result = {"role": "tool", "content": "zqresult", "call": {"name": "look", "arguments": {}}}
    tasks = [
        {"id": "record", "prompt": "Who?", "context": "zqcontext"},
        {"id": "tool", "prompt": "Who?", "earlier_turns": [result]},
    ]
    for task in tasks:
        source.post("/v1/tasks", task)
    until(lambda: gate.held)
    backup = source.http.get("/v1/backup").content
    gate.open()
    assert b"zqcontext" not in gzip.decompress(backup)
    assert b"zqresult" not in gzip.decompress(backup)
    target.http.post("/v1/backup", content=backup).raise_for_status()
    for task in tasks:
        ended = target.result(task["id"])
        assert ended["status"] == "failed" and "send it again" in ended["error"]
        assert target.solve(**task)["status"] == "done"


def test_a_home_that_has_only_been_started_takes_another_database(new_pool, new_database):
    pool = new_pool(**SETTINGS, database_url=None)
    pool.restart(database_url=new_database())
    assert pool.solve("Who?")["status"] == "done"
