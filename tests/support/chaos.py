"""Kills a pool's processes under load, and then holds it to its promises."""

import contextlib
import random
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import httpx2

from tests.support.fault_world import sums
from tests.support.pools import until

IN_FLIGHT = 6
STRUCTURES = ("voting", "debate")


def insist(pool, method, path, **options):
    """As a careful client does: the same call again, until the gateway has answered it."""

    def attempt():
        with contextlib.suppress(httpx2.TransportError):
            response = pool.http.request(method, path, **options)
            return response.status_code != 503 and response.raise_for_status().json()

    return until(attempt, 170)


class Load:
    """Sends tasks until it is left, and keeps every final result that it reads."""

    def __init__(self, pool, name):
        self.results = defaultdict(list)
        self.unanswered = set()
        self._pool, self._name = pool, name
        self._over = threading.Event()
        self._numbers = iter(range(100, 10**9))

    def __enter__(self):
        self._threads = ThreadPoolExecutor(IN_FLIGHT)
        self._workers = [self._threads.submit(self._work) for _ in range(IN_FLIGHT)]
        return self

    def __exit__(self, *_):
        self._over.set()
        self._threads.shutdown()
        for worker in self._workers:
            worker.result()
        for task_id in [*self.results, *self.unanswered]:
            until(lambda task_id=task_id: self._read(task_id, wait=5), 170)

    def wait_for_progress(self, tasks=2):
        wanted = len(self.results) + tasks
        until(lambda: len(self.results) >= wanted, 170)

    def _work(self):
        while not self._over.is_set():
            number = next(self._numbers)
            [task] = sums([number], id=f"{self._name}-{number}", niche=self._name)
            task["structure"] = STRUCTURES[number % 2]
            insist(self._pool, "POST", "/v1/tasks", json=task)
            if not self._read(task["id"], wait=2):
                self.unanswered.add(task["id"])

    def _read(self, task_id, wait):
        result = insist(self._pool, "GET", f"/v1/tasks/{task_id}", params={"wait": wait})
        if result["status"] in ("done", "failed"):
            self.results[task_id].append(result)
            return True
        return False


def run_chaos(pool, seed, further_kills=0, database=None):
    """Each process dies once, in a seeded order, and then some more at random."""
    dice, names = random.Random(seed), sorted(pool.pids()) + ["database"] * bool(database)
    victims = dice.sample(names, len(names)) + dice.choices(names, k=further_kills)
    with Load(pool, niche := f"chaos{seed}") as load:
        for turn, victim in enumerate(victims):
            if turn % 3 == 0:  # the others strike while it is still recovering
                load.wait_for_progress()
            if victim == "database":
                database.crash()
                database.start()
            else:
                pool.kill(victim)
    check_promises(pool, load, niche)
    return {"kills": len(victims), "tasks": len(load.results)}


def check_promises(pool, load, niche):
    until(pool.healthy)
    pool.settle()
    for first, *others in load.results.values():
        assert (first["status"], first["reward"]) == ("done", 1), first
        assert all(other == first for other in others)
    export, agents = pool.get("/v1/export"), pool.agents().values()
    cases = [case for case in export["cases"] if case["spec"]["niche"] == niche]
    assert sorted(case["spec"]["id"] for case in cases) == sorted(load.results)
    assert export["records"][niche]["graded"] == len(cases)
    assert sum(a["tasks"].get(niche, 0) for a in agents) == sum(map(_credited_members, cases))
    assert {reward for case in cases for reward in case["scores"]["own_rewards"].values()} == {1}
    assert all(agent["state"] == "active" for agent in agents)
    verdicts = [d for d in pool.get("/v1/topology/history") if d["proposer"] != "operator"]
    assert all(change["op"] != "isolate" for d in verdicts for change in d["changes"])
    with pool.store("meta_sag") as store:
        until(lambda: not store.exists("team-lease:held", "dream-lease:held"))


def _credited_members(case):
    """Counts those who gave an answer of their own, and the anchor, if they were heard."""
    work = case["teamwork"]
    return len({*work["team"][:1], *case["scores"]["own_rewards"]} - {*work["unheard"]})
