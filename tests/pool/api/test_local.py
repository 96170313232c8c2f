"""`evomesh.local()` under pytest, in the test's own process."""

import asyncio
import json
import logging
import os
import threading
from typing import Literal

import psutil
import pytest
from pydantic import BaseModel

import evomesh
import evomesh_teams.service
from evomesh.errors import Unavailable, UserError
from evomesh.identities import SERVICES
from tests.support.pools import until


class Ticket(BaseModel):
    team: Literal["billing", "shipping"]


@pytest.fixture
def settings(tmp_path, own_model, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "evomesh.toml").write_text("agents = 5\n[meta]\nevery = 0\n")
    endpoint = {"model": "scripted", "base_url": own_model.url}
    return {"models": [endpoint | {"name": "scripted"}], "embedding": endpoint, "agents": 3}


def footprint(model):
    """What the pool must leave as it found it. The scripted model's own threads come and go."""
    me = psutil.Process()
    port = int(model.url.split(":")[2].partition("/")[0])
    return (
        {child.pid for child in me.children(recursive=True)},
        {one for one in threading.enumerate() if "process_request" not in one.name},
        {one.laddr for one in me.net_connections() if one.laddr.port != port},
        {file.path for file in me.open_files() if ".evomesh" in file.path},
        (logging.root.level, logging.getLogRecordFactory()),
    )


def states(pool):
    try:
        return {one.name: one.ready for one in pool.status().services}
    except Unavailable:
        return {"gateway": False}


async def test_pool_serves_inside_an_event_loop_twice_and_leaves_nothing(
    settings, own_model, tmp_path, caplog
):
    own_model.script = lambda _: {"answer": {"team": "billing"}}
    caplog.set_level(logging.DEBUG)
    before, handlers = footprint(own_model), list(logging.root.handlers)
    with evomesh.local(**settings) as pool:
        assert isinstance(pool, evomesh.SyncClient) and len(pool.agents()) == 3
        assert {one.pid for one in pool.status().services if one.name in SERVICES} == {os.getpid()}
        task = evomesh.Task(prompt="I was charged twice.", schema=Ticket)
        assert task.json_schema == Ticket.model_json_schema()
        result = pool.solve(task.replace(reference={"team": "billing"}))
        assert Ticket.model_validate_json(result.answer).team == "billing"
        with evomesh.local() as joined:
            assert joined.result(result.id).answer == result.answer
        assert pool.status() and logging.root.handlers == handlers
    assert footprint(own_model) == before
    # Only the host's own requests, and the check of its model, are in its log.
    assert all(
        one.threadName == "MainThread" or "portal" in one.threadName or one.name == "asyncio"
        for one in caplog.records
    ), caplog.text
    for name in SERVICES:
        lines = (tmp_path / f".evomesh/logs/{name}.log").read_text().splitlines()
        assert [json.loads(line)["message"] for line in lines].count("Serving") == 1

    with pytest.raises(KeyError), evomesh.local(**settings) as pool:
        assert pool.result(result.id).reward == 1
        raise KeyError
    assert footprint(own_model) == before


def test_pool_lasts_until_its_last_client_is_closed(settings, own_model):
    before = footprint(own_model)
    first, second, third = evomesh.local(**settings), evomesh.local(), evomesh.local()
    first.close()
    second.close()
    assert third.solve(evomesh.Task(prompt="2 + 2?")).status == "done"
    third.close()
    assert footprint(own_model) == before


def test_service_that_fails_is_started_again_unless_the_pool_never_started(
    settings, own_model, monkeypatch, capsys
):
    start, started = evomesh_teams.service.start, []

    async def refuse(_):
        raise UserError("No teams today.")

    async def start_and_note(service):
        await start(service)
        started.append((asyncio.get_running_loop(), service))

    async def fail():
        raise KeyError("Alice")

    before = footprint(own_model)
    monkeypatch.setattr(evomesh_teams.service, "start", refuse)
    with pytest.raises(UserError, match=r"teams stopped while starting \(No teams today\.\)"):
        evomesh.local(**settings)
    assert footprint(own_model) == before

    monkeypatch.setattr(evomesh_teams.service, "start", start_and_note)
    with evomesh.local(**settings) as pool:
        [(loop, teams)] = started
        loop.call_soon_threadsafe(teams.spawn, fail())
        until(lambda: len(started) == 2 and all(states(pool).values()))
        assert pool.solve(evomesh.Task(prompt="2 + 2?")).status == "done"
    assert footprint(own_model) == before
    assert capsys.readouterr().err == "teams stopped; starting it again.\n"
    log = (teams.settings.folder.logs / "teams.log").read_text()
    assert "Ended by KeyError" in log and "Alice" not in log
