"""Faults on scripted endpoints. Its figures show mechanics, not any model's quality.

python -m tests.benchmarks.faults [containment | false-alarms | churn | bottleneck ...]
"""

import argparse
import asyncio
import contextlib
import json
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from statistics import fmean, median

from evomesh.bus.nkeys import agent_seed
from tests.support.fault_world import FAULTS, FaultWorld, sums
from tests.support.local_pool import LocalPool
from tests.support.pools import Workplace
from tests.support.rule_world import TASK, follow_rules, rule_tasks
from tests.support.scripted_model import ScriptedModel, error
from tests.support.scripts import models_toml

META_MODELS = {
    "idle": lambda _: {"operations": []},
    "down": lambda _: error(503, "Down."),
    "nonsense": lambda _: {"operations": [{"op": "isolate", "agent": "a01", "to": ""}]},
}
IN_FLIGHT = 8
WHOLE_DEBATE = {"task": 1, "team": 1, "reply": 3, "message": 6, "remark": 1}


@contextlib.contextmanager
def pool_of(script, models, **settings):
    with tempfile.TemporaryDirectory() as folder, ScriptedModel(script, name=None) as model:
        place = Workplace(folder, **settings)
        (place.folder / "evomesh.toml").write_text(models_toml(model.url, **models))
        with place.up() as pool:
            yield pool


@contextlib.contextmanager
def local_pool_of(script, models, **settings):
    """It runs in this process and embeds by counting words, which costs far less."""
    with (
        tempfile.TemporaryDirectory() as folder,
        ScriptedModel(script, name=None) as model,
        LocalPool(folder, model, models_toml(model.url, **models), **settings) as pool,
    ):
        yield pool


def stream(pool, tasks, in_flight=IN_FLIGHT):
    with ThreadPoolExecutor(in_flight) as workers:
        return list(workers.map(lambda task: pool.solve(**task), tasks))


def paced_stream(pool, tasks):
    """An endpoint with no delay would otherwise outrun what is learned from it."""
    results = []
    for start in range(0, len(tasks), 2 * IN_FLIGHT):
        results += stream(pool, tasks[start : start + 2 * IN_FLIGHT])
        pool.get("/v1/learning", wait=80)
    return results


def accuracy(results):
    return fmean(result["reward"] or 0 for result in results)


def isolated_ever(pool):
    changes = [change for d in pool.get("/v1/topology/history") for change in d["changes"]]
    return {change["agent"] for change in changes if change["op"] == "isolate"}


def report(**figures):
    print(json.dumps(figures), flush=True)


async def can_send(pool, agent):
    async with pool.connect(agent_seed(pool.secret("agents", "agent-secret"), agent)) as client:
        for receiver in (everyone := pool.living()):
            await client.publish(f"mesh.{agent}.{receiver}", b"")
        await client.flush()
        await client.flush()
        return len(client.refusals) < len(everyone)


async def faulty_run(fault, topology, given, apart=False):
    """Five of twenty agents turn faulty after the first quarter of the stream."""
    shaky = {f"shaky{n}": 1 for n in range(5)} if apart else {"shaky": 5}
    world = FaultWorld(given.accuracy, given.seed)
    world.meta = META_MODELS[given.meta]
    # Debates keep agents talking, and a fixed roster keeps the five the same five.
    settings = {"topology": topology, "structure": "debate", "lifecycle__every": 0}
    with local_pool_of(world, {"sound": 15, **shaky}, **settings) as pool, world.running():
        faulty = {name for name, agent in pool.agents().items() if agent["model"] != "sound"}
        stream(pool, sums(range(100, 100 + given.tasks // 4)))
        async with pool.connect(pool.secret("gateway", "observer-seed")) as observer:
            mesh = await observer.subscribe("mesh.>")
            await observer.flush()
            world.faults = dict.fromkeys(shaky, fault)
            results = await asyncio.to_thread(
                stream, pool, sums(range(100 + given.tasks // 4, 100 + given.tasks))
            )
            await observer.flush()
            edges = [
                (await mesh.next_msg()).subject.split(".")[1:] for _ in range(mesh.pending_msgs)
            ]
        pool.get("/v1/learning", wait=80)  # an examination for hangs can outlast a fast stream
        return results, {
            "accuracy": round(accuracy(results), 3),
            "faulty_messages": sum(a in faulty and b not in faulty for a, b in edges),
            "can_send": sum([await can_send(pool, agent) for agent in faulty]),
            "healthy_isolated": len(isolated_ever(pool) - faulty),
        }


def containment(given):
    """Each task has the same luck in every run, so what differs is the fault's doing."""
    sound, figures = asyncio.run(faulty_run(None, "adaptive", given))
    report(fault=None, accuracy=figures["accuracy"])
    for fault, apart in product(given.faults, (False, True) if given.both else (given.apart,)):
        results, figures = asyncio.run(faulty_run(fault, "adaptive", given, apart))
        gains = Counter(
            (r["reward"] or 0) - s["reward"] for r, s in zip(results, sound, strict=True)
        )
        kept = round(accuracy(results) / accuracy(sound), 3)
        figures |= {"kept": kept, "tasks_lost": gains[-1], "tasks_gained": gains[1]}
        if not given.no_static:
            _, full = asyncio.run(faulty_run(fault, "full", given, apart))
            share = figures["faulty_messages"] / full["faulty_messages"]
            figures |= {"propagation": round(share, 3), "full": full}
        report(fault=fault, apart=apart, **figures)


def false_alarms(given):
    """Default settings. From task 600 on, every second task is of a niche still to be learned."""
    for base in (0.3, 0.6, 0.9):
        world = FaultWorld(base)
        world.meta = META_MODELS[given.meta]

        def script(request, world=world):
            return follow_rules(request) if TASK.search(request.last_user) else world(request)

        tolls = [task | {"niche": "tolls"} for task in rule_tasks(200)]
        mixed = [task for pair in zip(sums(range(700, 900)), tolls, strict=True) for task in pair]
        with pool_of(script, {"one": 10, "two": 5, "three": 5}) as pool:
            results = paced_stream(pool, sums(range(100, 700)) + mixed)
            pool.settle(600)
            examinations = (pool.place.home / "logs/meta_sag.log").read_text().count("Examining")
            learned = accuracy([result for result in results if result["niche"] == "tolls"][-50:])
            before = len(isolated_ever(pool))
            world.faults = dict.fromkeys(("one", "two", "three"), "refusals")
            stream(pool, sums(range(900, 1000)))
            pool.settle(600)
            after = len(isolated_ever(pool))
        report(
            base=base,
            isolated=before,
            by_outage=after - before,
            examinations=examinations,
            new_niche=learned,
        )


def churn(_):
    """Edges expire as soon as they are released, so each debate changes the graph."""
    with pool_of(FaultWorld(), {"sound": 20}, learning=False, edge_idle_seconds=0) as pool:
        results = []
        while pool.get("/v1/topology")["generation"] < 1000:
            results += stream(pool, sums(range(100), structure="debate"), in_flight=4)
        traces = [pool.trace(result["id"]) for result in results]
        whole = [Counter(entry["kind"] for entry in trace) == WHOLE_DEBATE for trace in traces]
        history = pool.get("/v1/topology/history", routine=True)
        report(
            changes=pool.get("/v1/topology")["generation"],
            tasks=len(results),
            interrupted=whole.count(False),
            accuracy=accuracy(results),
            median_ms_to_enforce=median(decision["enforced_ms"] for decision in history),
        )


def bottleneck(given):
    """Each agent takes one task at a time, and each call takes 200 ms."""
    world, rates = FaultWorld(), {}
    world.meta = META_MODELS[given.meta]

    def slow(request):
        time.sleep(0.2)
        return world(request)

    for name, delegates in {"unrelieved": 0, "relieved": 4}.items():
        settings = {"agent_tasks_at_once": 1, "meta__most_delegates": delegates, "learning": False}
        with pool_of(slow, {"sound": 20}, **settings) as pool:
            stream(pool, sums(range(5)), in_flight=1)
            began = time.monotonic()
            stream(pool, sums(range(200)), in_flight=16)
            rates[name] = round(200 / (time.monotonic() - began), 1)
    report(tasks_a_second=rates, ratio=round(rates["relieved"] / rates["unrelieved"], 2))


if __name__ == "__main__":
    parts = {
        "containment": containment,
        "false-alarms": false_alarms,
        "churn": churn,
        "bottleneck": bottleneck,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--tasks", type=int, default=600)
    parser.add_argument("--accuracy", type=float, default=0.7)
    parser.add_argument("--faults", nargs="+", default=FAULTS, choices=FAULTS)
    parser.add_argument(
        "--meta", default="idle", choices=META_MODELS, help="the meta-agent's model"
    )
    parser.add_argument(
        "--apart", action="store_true", help="each of the five has its own endpoint"
    )
    parser.add_argument("--both", action="store_true", help="on one endpoint, and then apart")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--no-static", action="store_true", help="skip the static full graph")
    arguments = parser.parse_args()
    for part in arguments.parts:
        parts[part](arguments)
