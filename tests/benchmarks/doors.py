"""Sends the same tasks through each of a pool's interfaces."""

import asyncio
import json

import openai

from evomesh.client import Client
from evomesh.task import Result, Task
from tests.benchmarks.speed import cpu_seconds

IN_FLIGHT = 16


def client_of(pool):
    return Client(str(pool.http.base_url).rstrip("/"), (pool.place.home / "token").read_text())


async def each(work, items):
    turns = asyncio.Semaphore(IN_FLIGHT)

    async def one(item):
        async with turns:
            return await work(item)

    return await asyncio.gather(*map(one, items))


async def by_http(pool, tasks):
    async with client_of(pool) as client:
        return await each(client.solve, [Task(**task) for task in tasks])


async def by_bus(pool, tasks):
    waiting = {}

    async def hear(message):
        result = Result.model_validate_json(message.data)
        if future := waiting.pop(result.id, None):
            future.set_result(result)

    async def solve(task):
        waiting[task["id"]] = result = asyncio.get_running_loop().create_future()
        await bus.publish("tasks.submit", json.dumps(task).encode())
        return await result

    async with pool.connect(pool.secret("gateway", "client-seed")) as bus:
        await bus.subscribe("tasks.done.*", cb=hear)
        return await each(solve, [task | {"id": f"bus-{n}"} for n, task in enumerate(tasks)])


async def by_openai(pool, tasks):
    async def solve(task):
        turns = (("system", task["instruction"]), ("user", task["prompt"]))
        reply = await client.chat.completions.create(
            model="any",
            messages=[{"role": role, "content": text} for role, text in turns],
            extra_body=_form_of(task),
        )
        return Result(**reply.evomesh)

    key = (pool.place.home / "token").read_text()
    async with openai.AsyncOpenAI(
        base_url=str(pool.http.base_url.join("/v1")), api_key=key
    ) as client:
        return await each(solve, tasks)


def _form_of(task):
    if "choices" in task:
        return {"choices": task["choices"]}
    wanted = {"name": "answer", "schema": task["schema"]}
    return {"response_format": {"type": "json_schema", "json_schema": wanted}}


async def by_run(pool, tasks):
    file = pool.place.write_tasks(tasks)
    printed = pool.place.output("run", file, "--fresh", "--concurrency", IN_FLIGHT)
    return [Result.model_validate_json(line) for line in printed.splitlines()]


def pool_ms(pool, door, tasks):
    before = cpu_seconds(pool)
    results = asyncio.run(door(pool, tasks))
    spent = cpu_seconds(pool) - before
    del spent["client"]
    return results, {name: round(1000 * s / len(tasks), 2) for name, s in spent.most_common()}


DOORS = (by_http, by_bus, by_openai, by_run)
