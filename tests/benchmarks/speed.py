"""What the pool itself costs, on a scripted endpoint. `peers` needs `uv sync --group peers`.

python -m tests.benchmarks.speed [peers cost learning latency door growth size tenants start idle]
"""

import argparse
import asyncio
import contextlib
import itertools
import json
import tempfile
import time
from collections import Counter
from statistics import median

import httpx2
import openai
import psutil

from tests.benchmarks import speed_peers
from tests.benchmarks.speed_endpoint import endpoint
from tests.benchmarks.speed_peers import CHOICES, prompt_of
from tests.support.pools import Workplace
from tests.support.scripts import models_toml
from tests.support.tenants import make_token

IN_FLIGHT = 32
WARM_UP = 200
IDLE_SECONDS = 60
numbers = itertools.count()


def report(**figures):
    print(json.dumps(figures), flush=True)


@contextlib.contextmanager
def pool_on(url, agents=20, **settings):
    with tempfile.TemporaryDirectory() as folder:
        place = Workplace(folder, **{"learning": False} | settings)
        (place.folder / "evomesh.toml").write_text(models_toml(url, scripted=agents))
        with place.up() as pool:
            yield pool


@contextlib.asynccontextmanager
async def over_the_bus(pool, **fields):
    waiting = {}

    async def hear(message):
        result = json.loads(message.data)
        if future := waiting.pop(result["id"], None):
            future.set_result(result["answer"])

    async def solve(number):
        task = {"id": f"t{number}", "prompt": prompt_of(number), "choices": CHOICES, **fields}
        waiting[task["id"]] = answer = asyncio.get_running_loop().create_future()
        await client.publish("tasks.submit", json.dumps(task).encode())
        return await answer

    async with pool.connect(pool.secret("gateway", "client-seed")) as client:
        await client.subscribe("tasks.done.*", cb=hear)
        yield solve


@contextlib.asynccontextmanager
async def as_tenants(pool, count, **fields):
    tokens = [make_token(pool, f"t{number}", "app", f"t{number}") for number in range(count)]

    async def solve(number):
        headers = {"Authorization": f"Bearer {tokens[number % count]}"}
        task = {"id": f"t{number}", "prompt": prompt_of(number), "choices": CHOICES, **fields}
        await http.post("/v1/tasks", json=task, headers=headers)
        return (await http.get(f"/v1/tasks/t{number}?wait=80", headers=headers)).json()["answer"]

    async with httpx2.AsyncClient(base_url=pool.http.base_url, timeout=90) as http:
        yield solve


async def drive(solve, count, in_flight=IN_FLIGHT):
    """Each task's seconds."""
    tasks, seconds = itertools.islice(numbers, count), []

    async def work():
        for number in tasks:
            began = time.perf_counter()
            assert await solve(number) == CHOICES[0]
            seconds.append(time.perf_counter() - began)

    await asyncio.gather(*(work() for _ in range(in_flight)))
    return seconds


def processes_of(pool):
    pids = pool.pids() | {"launcher": pool.process.pid} if pool else {}
    return {name: psutil.Process(pid) for name, pid in pids.items()}


def cpu_seconds(pool):
    """Those of the client, and of every process of the pool with its ended children."""
    everyone = processes_of(pool) | {"client": psutil.Process()}
    return Counter({name: sum(process.cpu_times()[:4]) for name, process in everyone.items()})


def megabytes(pool):
    launcher = psutil.Process(pool.process.pid)
    return sum(p.memory_info().rss for p in (launcher, *launcher.children(recursive=True))) >> 20


async def measure(solve, count, pool=None, warm_up=WARM_UP):
    await drive(solve, warm_up)
    if pool:
        pool.settle()
    before, began = cpu_seconds(pool), time.perf_counter()
    await drive(solve, count)
    rate = count / (time.perf_counter() - began)
    if pool:
        await asyncio.to_thread(pool.get, "/v1/learning", wait=80)
    each = {n: round(1000 * s / count, 2) for n, s in (cpu_seconds(pool) - before).most_common()}
    figures = {"cpu_ms": round(sum(each.values()), 2), "tasks_a_second": round(rate)}
    return figures | ({"megabytes": megabytes(pool), "cpu_ms_by_process": each} if pool else {})


async def measure_pool(count, fields=None, **settings):
    with endpoint() as url, pool_on(url, **settings) as pool:
        async with over_the_bus(pool, **fields or {}) as solve:
            return await measure(solve, count, pool)


async def cost(given):
    report(arm="evomesh", **await measure_pool(given.tasks))


async def peers(given):
    with endpoint() as url:
        arms = {
            "AsyncOpenAI": speed_peers.bare(url),
            "LangGraph": speed_peers.langgraph(url),
            "LangGraph with SQLite": speed_peers.langgraph(url, durable=True),
        }
        for name, arm in arms.items():
            async with arm as solve:
                report(arm=name, **(durable := await measure(solve, given.tasks)))
    ours = await measure_pool(given.tasks)
    ratios = {f"{n}_ratio": round(ours[n] / durable[n], 2) for n in ("cpu_ms", "tasks_a_second")}
    report(arm="evomesh", **ours, **ratios)


async def learning(given):
    """Every task is embedded, graded and remembered, and still goes to a team that votes."""
    graded = {"reference": CHOICES[0], "structure": "voting"}
    report(arm="evomesh, learning", **await measure_pool(given.tasks, graded, learning=True))


async def latency(given):
    with endpoint(seconds=0.2, slots=64) as url, pool_on(url) as pool:
        async with over_the_bus(pool) as solve, speed_peers.bare(url) as bare:
            await drive(solve, WARM_UP)
            ours, theirs = [median(await drive(arm, 40, in_flight=1)) for arm in (solve, bare)]
            before, began = httpx2.get(f"{url}/busy").json(), time.perf_counter()
            await drive(solve, given.tasks, in_flight=64)
            capacity = 64 * (time.perf_counter() - began)
            busy = (httpx2.get(f"{url}/busy").json() - before) / capacity
    report(
        median_ms=round(1000 * ours, 1),
        bare_client_median_ms=round(1000 * theirs, 1),
        endpoint_busy=round(busy, 3),
    )


async def door(given):
    """A pool of one agent and an instant model: the official client on each, and /v1/tasks."""

    def chat(client, number):
        messages = [{"role": "user", "content": prompt_of(number)}]
        client.chat.completions.create(model="scripted", messages=messages, temperature=0)

    with endpoint() as url, pool_on(url, agents=1, learning=given.learning) as pool:
        direct = openai.OpenAI(base_url=url, api_key="none")
        key = pool.secret("gateway", "token")
        ours = openai.OpenAI(base_url=str(pool.http.base_url.join("/v1")), api_key=key)
        arms = {
            "model": lambda number: chat(direct, number),
            "chat": lambda number: chat(ours, number),
            "responses": lambda number: ours.responses.create(model="m", input=prompt_of(number)),
            "tasks": lambda number: pool.solve(prompt_of(number)),
        }
        seconds = {name: [] for name in arms}
        for name in itertools.islice(itertools.cycle(arms), 120 * len(arms)):
            began = time.perf_counter()
            arms[name](next(numbers))
            seconds[name].append(time.perf_counter() - began)
        before = cpu_seconds(pool)
        for number in itertools.islice(numbers, 200):
            chat(ours, number)
        spent = cpu_seconds(pool) - before
    del spent["client"]
    report(
        median_ms={name: round(1000 * median(s[20:]), 1) for name, s in seconds.items()},
        least_ms={name: round(1000 * min(s), 1) for name, s in seconds.items()},
        chat_cpu_ms=round(1000 * spent.total() / 200, 1),
        by_process={name: round(1000 * s / 200, 1) for name, s in spent.most_common()},
    )


async def growth(given):
    graded = {"reference": CHOICES[0], "structure": "voting"} if given.learning else {}
    with endpoint() as url, pool_on(url, learning=given.learning) as pool:
        async with over_the_bus(pool, **graded) as solve:
            for thousand in range(1, 11):
                figures = await measure(solve, 1000, pool, warm_up=0)
                redis = processes_of(pool)["redis"].memory_info().rss >> 20
                del figures["cpu_ms_by_process"]
                report(tasks=1000 * thousand, **figures, of_which_redis=redis)


async def size(given):
    """The long warm-up is for the edges, which a larger pool takes longer to gather."""
    for agents in (20, 200):
        with endpoint() as url, pool_on(url, agents) as pool:
            async with over_the_bus(pool) as solve:
                figures = await measure(solve, given.tasks, pool, warm_up=4000)
            reloads = [d["enforced_ms"] for d in pool.get("/v1/topology/history", routine=True)]
            report(agents=agents, **figures, median_ms_to_enforce=median(reloads))


async def tenants(given):
    """The same tasks over HTTP, from one tenant and dealt out among 200. The client is left out."""
    graded = {"reference": CHOICES[0]}
    arms = {"no learning": {}, "voting": graded | {"structure": "voting"}, "default": graded}
    for arm, count in itertools.product(given.arms or arms, (1, 200)):
        with endpoint() as url, pool_on(url, learning=bool(arms[arm])) as pool:
            async with as_tenants(pool, count, **arms[arm]) as solve:
                each = (await measure(solve, given.tasks, pool, warm_up=400))["cpu_ms_by_process"]
            del each["client"]
            cpu_ms, processes = round(sum(each.values()), 2), len(processes_of(pool))
            report(arm=arm, tenants=count, cpu_ms=cpu_ms, processes=processes, by_process=each)


async def start(_):
    with endpoint() as url:
        began = time.perf_counter()
        with pool_on(url, learning=True, dashboard=True) as pool:
            report(ready_seconds=round(time.perf_counter() - began, 1), megabytes=megabytes(pool))
            began = time.perf_counter()
            pool.place.output("--help")
            report(help_seconds=round(time.perf_counter() - began, 2))


async def idle(_):
    """A pool as `evomesh up` runs it, with its dashboard, a while after its last task."""
    with endpoint() as url, pool_on(url, learning=True, dashboard=True) as pool:
        async with over_the_bus(pool, reference=CHOICES[0]) as solve:
            await drive(solve, 20)
        pool.settle()
        await asyncio.sleep(IDLE_SECONDS / 2)
        before = cpu_seconds(pool)
        await asyncio.sleep(IDLE_SECONDS)
        spent = cpu_seconds(pool) - before
    del spent["client"]
    each = {name: round(100 * seconds / IDLE_SECONDS, 2) for name, seconds in spent.most_common()}
    report(percent_of_a_core=round(100 * spent.total() / IDLE_SECONDS, 2), by_process=each)


if __name__ == "__main__":
    every = (peers, cost, learning, latency, door, growth, size, tenants, start, idle)
    parts = {part.__name__: part for part in every}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--tasks", type=int, default=2000)
    parser.add_argument("--learning", action="store_true", help="for door and growth")
    parser.add_argument("--arms", nargs="+", help="for tenants")
    arguments = parser.parse_args()
    for chosen in arguments.parts:
        asyncio.run(parts[chosen](arguments))
