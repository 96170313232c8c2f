"""Pools with two replicas of each service that keeps something in its own memory."""

import contextlib
import re

import httpx2
import pytest

from tests.support.chaos import run_chaos
from tests.support.fault_world import FaultWorld
from tests.support.pools import Workplace, paused, until
from tests.support.scripted_model import ScriptedModel
from tests.support.scripts import models_toml

SETTINGS = """
lifecycle.every = 0
embedding = {model = "words", base_url = "%s"}
"""


@contextlib.contextmanager
def running_pool(folder, more_settings):
    place = Workplace(folder)
    with ScriptedModel(FaultWorld(), name=None) as model:
        settings = more_settings + SETTINGS % model.url + models_toml(model.url, sound=20)
        (place.folder / "evomesh.toml").write_text(settings)
        with place.up() as running:
            yield running
    assert place.processes() == []


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    replicas = "replicas = {agents = 2, lifecycle = 2, meta_sag = 2}"
    with running_pool(tmp_path_factory.mktemp("chaos"), replicas) as running:
        yield running


def leader_of(pool, service):
    return next(s["pid"] for s in pool.get("/v1/status")["services"] if s["name"] == service)


def leaders_on(pool, host):
    return set(re.findall(r"(a\d+) leads task", pool.log(host)))


def test_hosts_share_out_the_agents(pool):
    until(lambda: all("is on the bus" in pool.log(host) for host in ("agents", "agents-2")))

    def each_has_led_its_own():
        pool.solve("What is 1 + 0?", niche="shared")
        one, other = leaders_on(pool, "agents"), leaders_on(pool, "agents-2")
        return one - other and other - one

    until(each_has_led_its_own)


def test_standby_takes_over_and_the_deposed_leader_changes_nothing(pool):
    def isolate():
        with contextlib.suppress(httpx2.TimeoutException):  # it went to the frozen replica
            return pool.http.post("/v1/agents/a01/isolate", timeout=2).is_success

    deposed = {service: leader_of(pool, service) for service in ("meta_sag", "lifecycle")}
    with paused(*deposed.values()), pool.store("meta_sag") as store:
        terms = store.mget("graph:term", "roster:term")
        until(lambda: {*terms}.isdisjoint(store.mget("graph:term", "roster:term")))
        until(isolate)
    until(lambda: {*deposed.values()}.isdisjoint(pool.pids().values()))
    until(pool.healthy)
    assert pool.agents()["a01"]["state"] == "isolated"
    assert all(sender != "a01" for sender, _ in pool.edges())
    pool.post("/v1/agents/a01/restore")


def test_every_accepted_task_has_one_result_and_one_update_whatever_dies(pool):
    assert_lifecycle_counts_each_task_once(pool)


def test_two_replicas_of_memory_on_postgresql_keep_the_same_promises(tmp_path, postgresql):
    settings = f'replicas.memory = 2\ndatabase_url = "{postgresql.new_database()}"'
    with running_pool(tmp_path, settings) as pool:
        assert_lifecycle_counts_each_task_once(pool, database=postgresql)
        assert pool.files_with(postgresql.password) == []


def assert_lifecycle_counts_each_task_once(pool, **options):
    pool.settle()
    before = pool.get("/v1/export")["roster"]["state"]["graded"]
    tasks = run_chaos(pool, seed=1, **options)["tasks"]
    assert pool.get("/v1/export")["roster"]["state"]["graded"] == before + tasks
