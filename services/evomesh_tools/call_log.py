"""A task's tool calls in Redis, so that each runs once whoever asks, and however often.

Claims hold only digests, and outlast the task. Results are deleted when it ends.
"""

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
from evomesh.messages.tools import ToolRequest
from evomesh.records import qualified_id
from evomesh.storage.store import TOOL_CALLS
from evomesh.text import sha256_hex
from evomesh.tools import ToolCall, ToolFailure

POLL_SECONDS = 0.02
SLACK_SECONDS = 5  # for storing a result, after the call's own time is up


class CallResult(Data):
    call: ToolCall
    text: str = ""
    failure: str | None = None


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
        self._claim_seconds = DAY_SECONDS + math.ceil(3600 * self._limits.outage_hours)

    def key_of(self, server: str, call: ToolCall) -> str:
        return _digest(self._run, server, call.name, call.arguments)

    async def count(self, key: str) -> None:
        """Raises ToolFailure if this call is one more than a task may make."""
        calls = TOOL_CALLS.key("calls", self._run)
        async with self._redis.pipeline() as transaction:
            transaction.zadd(calls, {key: time.time()}, nx=True)
            transaction.zrank(calls, key)
            transaction.expire(calls, self._claim_seconds)
            _, rank, _ = await transaction.execute()
        if rank >= (most := self._limits.tool_calls):
            raise ToolFailure(f"was not called: the task has made {most} calls (limits.tool_calls)")

    async def rival_of(self, key: str, server: str, tool: str, earlier_calls: int) -> str | None:
        """Returns the key of a teammate's different call that this change would repeat.

        Each member's first call of a tool competes for one place, its second for the next, and so
        on. A team therefore changes no more than one of its members would alone.
        """
        if await self._redis.exists(_claim_key(key)):
            return None
        place = TOOL_CALLS.key("place", _digest(self._run, server, tool, earlier_calls))
        holder = await self._redis.set(place, key, nx=True, get=True, ex=self._claim_seconds)
        return None if holder in (None, key) else str(holder)

    async def run_once(
        self, key: str, run: Callable[[], Awaitable[CallResult]], *, read_only: bool
    ) -> CallResult:
        """Runs the call, or waits for whoever does. Only a lost lookup is ever made again."""
        deadline = time.time() + self._call_seconds
        seconds = math.ceil(self._call_seconds) if read_only else self._claim_seconds
        while (result := await self.stored(key)) is None:
            held = await self._redis.set(_claim_key(key), deadline, nx=True, get=True, ex=seconds)
            if held is None:
                return await self._store(key, await run())
            if not read_only:
                return await self.result_of(key, float(str(held)))
            await asyncio.sleep(POLL_SECONDS)
        return result

    async def result_of(self, key: str, deadline: float | None = None) -> CallResult:
        """Waits for the result of a change that has been claimed."""
        deadline = deadline or time.time() + self._call_seconds
        while (result := await self.stored(key)) is None:
            if time.time() > deadline:
                raise ToolFailure(
                    "was asked for a change whose outcome is lost; it is not repeated"
                )
            await asyncio.sleep(POLL_SECONDS)
        return result

    @property
    def _call_seconds(self) -> float:
        return self._limits.tool_seconds + SLACK_SECONDS

    async def stored(self, key: str) -> CallResult | None:
        stored = await self._redis.hget(self._results, key)
        return CallResult.model_validate_json(stored) if stored else None

    async def _store(self, key: str, result: CallResult) -> CallResult:
        async def write() -> None:
            async with self._redis.pipeline() as transaction:
                transaction.hset(self._results, key, result.model_dump_json())
                transaction.expire(self._results, self._result_seconds)
                await transaction.execute()

        await outlast_outages(write)
        return result


def _claim_key(key: str) -> str:
    return TOOL_CALLS.key("claim", key)


def _digest(*parts: object) -> str:
    return sha256_hex(json.dumps(parts, sort_keys=True))[:32]
