"""Requests to a service that is slow with them, or dies with them."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from evomesh.bus import in_hand
from evomesh.config.timing import timing
from evomesh_memory.advisor.embedder import EndpointModel
from evomesh_memory.handlers.advisor import Advisor
from evomesh_memory.handlers.tasks import TaskFlow
from evomesh_teams.records import NicheRecords
from tests.support.local_pool import LocalPool
from tests.support.pools import until
from tests.support.tenants import as_tenant


@pytest.fixture(scope="module")
def shared_pool(tmp_path_factory, shared_model):
    with LocalPool(tmp_path_factory.mktemp("pool"), shared_model, agents=3) as running:
        yield running


class Hold:
    """Holds up the calls of a method whose arguments mention `word`, until it is released."""

    def __init__(self, owner, name, word, monkeypatch):
        self.reached, self.released = threading.Event(), threading.Event()
        method = getattr(owner, name)

        async def held(*arguments, **options):
            if word in repr(arguments):
                self.reached.set()
                while not self.released.is_set():
                    await asyncio.sleep(0.01)
            return await method(*arguments, **options)

        monkeypatch.setattr(owner, name, held)


@pytest.fixture
def background():
    with ThreadPoolExecutor(8) as threads:
        yield threads.submit


@pytest.fixture
def hold(background, monkeypatch):
    holds = []

    def begin(owner, name, word=""):
        holds.append(Hold(owner, name, word, monkeypatch))
        return holds[-1]

    yield begin
    for one in holds:
        one.released.set()


def send(pool, task_id, prompt):
    task = {"id": task_id, "prompt": prompt, "choices": ["billing", "shipping"]}
    return pool.http.post("/v1/tasks", json=task)


@pytest.mark.slow
@pytest.mark.timeout(120)
@pytest.mark.parametrize("step", [(EndpointModel, "embed"), (Advisor, "prepare")])
def test_learn_goes_on_when_memory_dies_before_or_after_storing(pool, hold, background, step):
    word, held = step[1], hold(*step)
    rows = [{"prompt": f"{word} {n}", "reference": "a", "choices": ["a", word]} for n in range(12)]
    before = len(pool.get("/v1/cases")["cases"])

    def crash():
        assert held.reached.wait(60)
        pool.stop("memory")
        held.released.set()
        pool.start("memory")

    crashed = background(crash)
    counts = pool.place.json("learn", pool.place.write_tasks(rows))
    crashed.result()
    assert counts["stored"] + counts["known"] == len(pool.get("/v1/cases")["cases"]) - before == 12


def test_slow_request_is_waited_for_beside_a_replica_that_lacks_it(
    pool, hold, background, monkeypatch
):
    denials, is_denied = [], in_hand._is_denied

    async def noted(*arguments):
        denials.append(await is_denied(*arguments))
        return denials[-1]

    monkeypatch.setattr(in_hand, "_is_denied", noted)
    monkeypatch.setattr(timing, "request_check", 0.05)
    held = hold(EndpointModel, "embed", "Mind the gap")
    adding = background(pool.post, "/v1/lessons", {"text": "Mind the gap."})
    assert held.reached.wait(60)
    pool.start("memory-2")
    until(lambda: "Serving" in pool.log("memory-2"))
    denials.clear()
    until(lambda: len(denials) > 3 * in_hand.DENIALS)
    held.released.set()
    assert adding.result()["text"] == "Mind the gap."
    pool.stop("memory-2")


def test_one_tenants_long_tasks_hold_up_no_other_at_intake(pool, hold, background):
    loud, held = as_tenant(pool, "loud"), hold(EndpointModel, "embed", "flood")
    flood = [background(send, loud, f"f{n}", f"flood {n} " * 12_000) for n in range(8)]
    assert held.reached.wait(60)
    assert send(pool, "small", "Charged twice").status_code == 202
    assert not any(sent.done() for sent in flood)
    held.released.set()
    assert {sent.result().status_code for sent in flood} == {202}


def test_task_that_waited_too_long_for_its_turn_never_runs(pool, hold, monkeypatch):
    with monkeypatch.context() as hurried:
        hurried.setattr("evomesh_memory.handlers.tasks.TURN_SECONDS", 0.1)
        held = hold(EndpointModel, "embed", "late")
        refusal = send(pool, "late", "late")
    assert (refusal.status_code, "send it again" in refusal.text) == (503, True)
    held.released.set()
    assert send(pool, "next", "Charged twice").status_code == 202
    assert pool.http.get("/v1/tasks/late").status_code == 404


def test_error_names_a_task_that_may_have_been_stored(pool, hold, background, monkeypatch):
    monkeypatch.setattr("evomesh_gateway.memory.RETRY_SECONDS", 0)
    held = hold(TaskFlow, "_embedded")
    sent = background(send, pool, "doubtful", "Charged twice")
    assert held.reached.wait(60)
    pool.stop("memory")
    assert "Task doubtful may have been accepted" in sent.result(30).text
    assert "may have been" not in send(pool, "unsent", "Charged twice").text
    pool.start("memory")
    pool.wait_until_healthy()


def test_pool_is_not_ready_before_teams_has_the_records(pool, hold):
    held = hold(NicheRecords, "advance")
    pool.kill("teams")
    until(lambda: all(one["healthy"] for one in pool.get("/v1/status")["services"]))
    until(lambda: pool.http.get("/healthz").json() == {"waiting_for": ["teams"]})
    held.released.set()
    until(pool.healthy)
