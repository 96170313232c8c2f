"""A service that hangs is started again, and one that is slow is left alone."""

import asyncio
import os
import sys

import pytest

from evomesh.config.paths import Home
from evomesh_launcher import supervisor as supervising
from evomesh_launcher.supervisor import Program, Supervisor
from tests.support.pools import until

pytestmark = pytest.mark.slow

# The service's own `start` runs without NATS or Redis, inside the real `run_service`.
SERVICE = """
import asyncio, os, re, signal, time
from evomesh.config.settings import load_settings
from evomesh.runtime import service

async def start(_):
    {starting}

async def run(name, settings, start):
    await start(None)
    {working}
    print("finished", flush=True)
    await asyncio.Event().wait()

service.run_until_cancelled = run
print("began", flush=True)
asyncio.run(service.run_service("teams", load_settings(), start))
"""


@pytest.fixture
async def supervise(tmp_path, monkeypatch):
    monkeypatch.setattr(supervising, "CHECK_SECONDS", 0.1)
    (home := Home(tmp_path)).run.mkdir()
    environment = os.environ | {"EVOMESH_HOME": str(tmp_path)}
    supervisor, watching = Supervisor(home, environment), []

    async def log_once(seen, working, starting="pass", seconds=1):
        environment["EVOMESH_HANG_SECONDS"] = str(seconds)
        code = SERVICE.format(starting=starting, working=working)
        supervisor.start(Program("teams", [sys.executable, "-c", code], tmp_path))
        watching.append(asyncio.create_task(supervisor.keep_alive(seconds)))
        log = (home.logs / "teams.log").read_text
        await asyncio.to_thread(until, lambda: seen(log()))
        return log()

    yield log_once
    watching[0].cancel()
    supervisor.stop(last=(), seconds=0)


def began_twice(log):
    return log.count("began") > 1


async def test_service_stuck_in_a_pattern_says_where_and_is_started_again(supervise):
    log = await supervise(began_twice, "re.match(r'^([a-z]+ ?)+$', 'alice' * 20 + ',')")
    assert "in match" in log
    assert "alice" not in log


async def test_suspended_service_is_started_again(supervise):
    assert "finished" not in await supervise(began_twice, "os.kill(os.getpid(), signal.SIGSTOP)")


async def test_service_that_starts_slowly_and_is_then_busy_is_left_alone(supervise):
    busy = "for _ in range(45): time.sleep(0.1); await asyncio.sleep(0)"
    log = await supervise(lambda log: "finished" in log, busy, "time.sleep(2.5)", seconds=2)
    assert log.split() == ["began", "finished"]
