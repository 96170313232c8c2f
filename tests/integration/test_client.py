import inspect
import re
import subprocess
import sys

import pytest

from evomesh.batch.runner import solve_in_order
from evomesh.client import Client
from evomesh.errors import QueueFull, Unconfirmed, UserError
from evomesh.sync_client import SyncClient
from evomesh.task import Task
from tests.support.scripted_model import Raw
from tests.support.web_server import WebServer

FULL = Raw(429, {"detail": "The queue is full."}, {"Retry-After": "0"})
DONE = Raw(202, {"id": "t", "status": "done", "answer": "4"})
FOR_THE_DRILL = {"set_drill_fault", "drill_task", "probe"}


def test_sync_client_has_the_async_clients_methods():
    methods = {name for name, _ in inspect.getmembers(Client, inspect.iscoroutinefunction)}
    public = {name for name in methods if not name.startswith("_")}
    assert public - set(vars(SyncClient)) == FOR_THE_DRILL


async def test_sync_client_waits_out_a_full_queue_even_inside_a_running_loop():
    replies = iter([FULL, FULL, DONE])
    with WebServer(lambda _: next(replies)) as gateway, SyncClient(gateway.url, "key\n") as pool:
        assert pool.solve(Task(prompt="2 + 2?")).answer == "4"
    assert [request.body for request in gateway.requests] == [{"prompt": "2 + 2?"}] * 3


def test_program_ends_though_it_never_closed_its_client():
    program = "from evomesh.sync_client import SyncClient; c = SyncClient('http://127.0.0.1', 'k')"
    assert subprocess.run([sys.executable, "-c", program], timeout=60).returncode == 0


def test_client_that_must_not_wait_is_told_that_the_queue_is_full():
    with (
        WebServer(lambda _: FULL) as gateway,
        SyncClient(gateway.url, "key", wait_for_room=False) as pool,
        pytest.raises(QueueFull, match="queue is full"),
    ):
        pool.submit(Task(prompt="Hi"))


def test_task_whose_connection_broke_is_said_to_be_in_doubt():
    def hang_up(_):
        raise ConnectionAbortedError

    with (
        WebServer(hang_up) as gateway,
        SyncClient(gateway.url, "key") as pool,
        pytest.raises(Unconfirmed, match="Task t may have been accepted"),
    ):
        pool.submit(Task(id="t", prompt="Hi"))


async def test_task_too_large_for_the_pool_fails_alone():
    replies, results = {"long": Raw(413, {"detail": "Too long."}), "short": DONE}, []
    learned = Raw(200, {"stored": True, "tokens": 0})
    with WebServer(lambda request: replies.get(request.body.get("prompt"), learned)) as gateway:
        async with Client(gateway.url, "key") as client:
            tasks = [Task(prompt=prompt) for prompt in replies]
            await solve_in_order(client, tasks, 2, lambda _, r: results.append(r), lambda *_: None)
    assert {(r.status, r.error) for r in results} == {("failed", "Too long."), ("done", None)}


async def test_spent_budget_ends_a_run_and_keeps_what_was_answered():
    spent = Raw(402, {"detail": "Today's tokens are spent."})
    tasks, written = [Task(prompt=prompt) for prompt in ("early", "late", "later", "last")], []
    with WebServer(lambda request: DONE if request.body["prompt"] == "early" else spent) as gateway:
        async with Client(gateway.url, "key") as client:
            with pytest.raises(UserError, match="tokens are spent; the same command, run again"):
                await solve_in_order(
                    client, tasks, 2, lambda *_: None, lambda place, _: written.append(place)
                )
    assert written == [0]
    assert "last" not in [request.body["prompt"] for request in gateway.requests]


async def test_file_is_answered_anew_once_for_each_change_of_its_jobs_question():
    definitions, stored = [], {}

    def reply(request):
        if request.path.endswith("/versions"):
            return Raw(200, [{"version": n, "definition": d} for n, d in enumerate(definitions, 1)])
        if name := (request.body or {}).get("id"):
            version = stored.setdefault(name, len(definitions))
            return Raw(200, {"id": name, "status": "done", "job": "j", "job_version": version})
        return Raw(200, {"stored": True, "tokens": 0})

    results, task = [], Task(id="1", prompt="Hi", job="j")
    old, new = {"instruction": "Rote it."}, {"instruction": "Route it."}
    with WebServer(reply) as gateway:
        async with Client(gateway.url, "key") as client:
            for definition in (old, old | {"thrift": 1}, new, new | {"thrift": 1}, old):
                definitions.append(definition)
                await solve_in_order(
                    client, [task], 2, lambda *_: 0, lambda _, r: results.append(r)
                )
    assert [result.job_version for result in results] == [1, 1, 3, 3, 1]
    assert re.fullmatch("1-[0-9a-f]{8}", results[2].id)  # as `forget` and `feedback` look for it
