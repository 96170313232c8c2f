"""One pool whose model needs a key, and clients that send it whatever the API describes."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import redis

from evomesh.storage.store import WAITING
from tests.support.local_pool import LocalPool
from tests.support.scripted_model import ScriptedModel, error
from tests.support.scripts import agreeable

KEY = "sk-0123456789abcdef0123456789abcdef"
CHECKS = "not_a_server_error,status_code_conformance,response_schema_conformance,ignored_auth"
NEVER_END = "/(events|traffic|logs|watch|messages)$"


@pytest.fixture(scope="module")
def model():
    with ScriptedModel(agreeable, api_key=KEY) as server:
        yield server


@pytest.fixture(scope="module")
def pool(tmp_path_factory, model):
    keyed = {"name": model.name, "model": model.name, "base_url": model.url, "api_key_env": "KEY"}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KEY", KEY)
        with LocalPool(tmp_path_factory.mktemp("safety"), model, agents=4, models=[keyed]) as pool:
            yield pool


@pytest.mark.parametrize("login", [{}, {"username": "gateway", "password": "guess"}])
def test_redis_lets_no_stranger_in(pool, login):
    stranger = redis.Redis(port=pool.ports["redis"], retry=None, **login)
    with stranger, pytest.raises(redis.AuthenticationError):
        stranger.get("task:open")


def test_script_has_only_its_services_rights(pool):
    with pool.store("agents") as store, pytest.raises(redis.ResponseError, match=r"(?i)permission"):
        store.eval(f"return redis.call('GET', '{WAITING.key('any')}')", 0)


@pytest.mark.parametrize("niche", ["a.b.>", "* \r\nPUB x 0", "a01:other", "{{ 7 * 7 }}", "../é"])
def test_niche_stays_text(pool, niche):
    result = pool.learn("2 + 2?", reference="5", niche=niche)
    assert (result["status"], result["niche"]) == ("done", niche)
    assert niche in pool.agents()[result["team"][0]]["tasks"]
    assert {lesson["niche"] for lesson in pool.get("/v1/lessons", niche=niche)} == {niche}


async def test_no_key_reaches_a_log_an_event_a_trace_or_an_export(pool, model):
    async with pool.connect(pool.secret("gateway", "observer-seed")) as observer:
        events = await observer.subscribe("events.>")
        await observer.flush()
        await observer.flush()  # the first one's ping can overtake the subscription
        model.script = lambda _: error(401, f"Incorrect API key provided: {KEY}.")
        failed = pool.solve("2 + 2?")
        model.script = agreeable
        await observer.flush()
        shown = [(await events.next_msg()).data.decode() for _ in range(events.pending_msgs)]
    assert failed["failure"] == "endpoint"
    assert any(failed["id"] in event for event in shown)
    shown += map(json.dumps, (failed, pool.trace(failed["id"]), pool.get("/v1/export")))
    shown += [log.read_text() for log in (pool.place.home / "logs").iterdir()]
    secrets = [file.read_text() for file in (pool.place.home / "secrets").glob("*/*")]
    assert [secret for secret in (KEY, *secrets) if secret in "\n".join(shown)] == []


@pytest.mark.slow
def test_schemathesis_finds_no_fault(pool):
    known = f'[parameters]\ntask_id = "{pool.solve("2 + 2?")["id"]}"\n'
    known += '[[operations]]\ninclude-path = "/v1/results"\nparameters = {wait = 0}\n'  # it waits
    (pool.place.folder / "schemathesis.toml").write_text(known)
    command = [Path(sys.executable).with_name("schemathesis"), "run", "--checks", CHECKS]
    command += ["--header", f"Authorization: {pool.http.headers['Authorization']}"]
    command += ["--seed", "1", "--max-examples", "15", "--phases", "fuzzing"]
    command += ["--request-timeout", "90", "--suppress-health-check", "too_slow"]
    command += ["--exclude-path-regex", NEVER_END, f"{pool.http.base_url}/openapi.json"]
    done = subprocess.run(command, cwd=pool.place.folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert pool.healthy()
