"""A run's tool calls in Redis: their count, and the results that members share until it ends."""

import asyncio
import json
import math
import time
from collections.abc import Awaitable, Callable

from redis.asyncio import Redis

from evomesh.bus.consumer import outlast_outages
from evomesh.config.limits import DAY_SECONDS
from evomesh.config.settings import Settings
from evomesh.data import Data
from evomesh.messages.tools import Outcome, ToolRequest
from evomesh.records import qualified_id
from evomesh.storage.store import TOOL_CALLS
from evomesh.text import sha256_hex
from evomesh.tools import ToolCall, ToolFailure

POLL_SECONDS = 0.02
SLACK_SECONDS = 5  # for storing a result, after the call's own time is up


class CallResult(Data):
    text: str = ""
    failure: str | None = None
    outcome: Outcome = "unknown"


def results_key(task_id: str) -> str:
    return TOOL_CALLS.key("results", task_id)


class CallLog:
    """The calls of one run of one task."""

    def __init__(self, redis: Redis, settings: Settings, request: ToolRequest) -> None:
        self._redis = redis
        self._limits = settings.limits
        self._run = _digest(request.tenant, request.task, request.run)
        self._results = results_key(qualified_id(request.tenant, request.task))
        # Results expire too, in case the news of the task's end is lost.
        self._result_seconds = math.ceil(settings.task_seconds)
        self._count_seconds = DAY_SECONDS + math.ceil(3600 * self._limits.outage_hours)
        self.call_seconds = self._limits.tool_seconds + SLACK_SECONDS

    def key_of(self, server: str, call: ToolCall) -> str:
        return _digest(self._run, server, call.name, call.arguments)

    async def count(self, key: str) -> None:
        """Raises ToolFailure if this call is one more than a task may make."""
        calls = TOOL_CALLS.key("calls", self._run)
        async with self._redis.pipeline() as transaction:
            transaction.zadd(calls, {key: time.time()}, nx=True)
            transaction.zrank(calls, key)
            transaction.expire(calls, self._count_seconds)
            _, rank, _ = await transaction.execute()
        if rank >= (most := self._limits.tool_calls):
            raise ToolFailure(f"was not called: the task has made {most} calls (limits.tool_calls)")

    async def look_up_once(self, key: str, run: Callable[[], Awaitable[CallResult]]) -> CallResult:
        """Makes the lookup, or waits for whoever does. A lost one is made again."""
        claim, seconds = TOOL_CALLS.key("claim", key), math.ceil(self.call_seconds)
        while (result := await self.stored(key)) is None:
            if await self._redis.set(claim, 1, nx=True, ex=seconds):
                return await self.store(key, await run())
            await asyncio.sleep(POLL_SECONDS)
        return result

    async def stored(self, key: str) -> CallResult | None:
        stored = await self._redis.hget(self._results, key)
        return CallResult.model_validate_json(stored) if stored else None

    async def store(self, key: str, result: CallResult) -> CallResult:
        async def write() -> None:
            async with self._redis.pipeline() as transaction:
                transaction.hset(self._results, key, result.model_dump_json())
                transaction.expire(self._results, self._result_seconds)
                await transaction.execute()

        await outlast_outages(write)
        return result


def _digest(*parts: object) -> str:
    return sha256_hex(json.dumps(parts, sort_keys=True))[:32]
