"""Kills the gateway, memory and a receiver under load, while three readers follow the feed."""

import asyncio
import contextlib
import json

import nats.errors

from evomesh.client import Client
from tests.support.chaos import insist

IN_FLIGHT = 8


async def run_deliveries(pool, receiver, count):
    """Checks that each way gives every result, and the same. Counts what each gave."""
    by_http, by_bus, cursor = [], [], pool.get("/v1/results")["next"]
    earlier, room = len(receiver.results()), asyncio.Semaphore(IN_FLIGHT)
    kills = {
        count // 4: lambda: pool.kill("gateway"),
        count // 2: lambda: pool.kill("memory"),
        3 * count // 4: receiver.kill,
    }

    async def send(number):
        task = {"id": f"load{number}", "prompt": f"2 + 2, no. {number}?", "metadata": number}
        async with room:
            if number in kills:
                await asyncio.to_thread(kills[number])
            options = {"json": task, "params": {"wait": 5}}
            await asyncio.to_thread(insist, pool, "POST", "/v1/tasks", **options)

    async def follow_http():
        async with Client(str(pool.http.base_url), (pool.place.home / "token").read_text()) as own:
            async for page in own.follow(cursor):
                by_http.extend(result.model_dump(mode="json") for result in page.results)
                if len(by_http) >= count:
                    return

    async def follow_bus(after):
        async with pool.connect(pool.secret("gateway", "client-seed")) as bus:
            while len(by_bus) < count:
                with contextlib.suppress(nats.errors.NoRespondersError, TimeoutError):
                    request = json.dumps({"after": after, "wait": 1}).encode()
                    page = json.loads((await bus.request("tasks.results", request, 3)).data)
                    by_bus.extend(page.get("results", ()))
                    after = page.get("next", after)
                await asyncio.sleep(0.1)

    async with asyncio.timeout(120 + count):
        await asyncio.gather(follow_http(), follow_bus(cursor), *map(send, range(count)))
        while len(receiver.results()) < earlier + count:
            await asyncio.sleep(0.1)
    given = sorted((result["metadata"], result["id"], result["status"]) for result in by_http)
    assert given == [(number, f"load{number}", "done") for number in range(count)]
    by_webhook = receiver.results()[earlier:]
    assert by_http == by_bus == by_webhook
    repeats = len(receiver.events()) - len(receiver.results())
    return {"http": len(by_http), "bus": len(by_bus), "hook": len(by_webhook), "repeats": repeats}
