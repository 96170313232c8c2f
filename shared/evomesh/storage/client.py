"""A Redis client that sends the commands of concurrent tasks together.

They then share one round trip and one sync to disk, which cost far more than the commands do.
"""

import asyncio
from typing import Any

from redis.asyncio import BlockingConnectionPool, ConnectionPool, Redis
from redis.asyncio.client import Pipeline
from redis.exceptions import ResponseError, WatchError
from redis.typing import KeyT

from evomesh.config.tls import Tls
from evomesh.errors import Unavailable

TIMEOUT_SECONDS = 30
LINGER_SECONDS = 0.002
# Redis is loading, out of memory or disk, or no longer the primary.
PASSING_ERRORS = ("MISCONF", "maxmemory", "read only", "BUSY", "NOREPLICAS", "MASTERDOWN")

Command = tuple[tuple[Any, ...], dict[str, Any]]


class PipeliningRedis(Redis):
    def __init__(self, pool: ConnectionPool, sender: ConnectionPool) -> None:
        """Sets up the client. `pool` gives a connection to each transaction that watches keys."""
        super().__init__(connection_pool=pool)
        self.auto_close_connection_pool = True
        # While set, nothing is sent unless this key still holds this value.
        self.fence: tuple[str, str] | None = None
        self._sender = Redis.from_pool(sender)
        self._waiting: list[tuple[list[Command], asyncio.Future[list[Any]]]] = []
        self._sending: asyncio.Task[None] | None = None

    async def execute_command(self, *args: Any, **options: Any) -> Any:
        [reply] = await self.send([(args, options)])
        return reply

    def pipeline(self, transaction: bool = True, shard_hint: str | None = None) -> Pipeline:
        return _Group(self)

    async def send(self, commands: list[Command]) -> list[Any]:
        """Sends the commands with the next batch. They take effect together or not at all."""
        replies: asyncio.Future[list[Any]] = asyncio.get_running_loop().create_future()
        self._waiting.append((commands, replies))
        if self._sending is None or self._sending.done():
            self._sending = asyncio.create_task(self._send_all())
        return await replies

    async def unfenced(self, *words: object) -> Any:
        """Sends one command at once, whoever leads."""
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                return await self._sender.execute_command(*words)  # type: ignore[no-untyped-call]
        except ResponseError as error:
            raise _as_outage(error) from None

    async def aclose(self, close_connection_pool: bool | None = None) -> None:
        if self._sending:
            self._sending.cancel()
        await self._sender.aclose()
        await super().aclose(close_connection_pool)

    async def _send_all(self) -> None:
        while self._waiting:
            groups, self._waiting = self._waiting, []
            commands = [command for group, _ in groups for command in group]
            try:
                replies = await self._round_trip(commands, atomic=len(commands) > len(groups))
            except Exception as error:  # noqa: BLE001 - it is raised in each caller
                replies = [error] * len(commands)
            start = 0
            for group, future in groups:
                own, start = replies[start : start + len(group)], start + len(group)
                failure = next((reply for reply in own if isinstance(reply, Exception)), None)
                if future.cancelled():
                    continue
                if failure:
                    future.set_exception(_as_outage(failure))
                else:
                    future.set_result(own)
            if self._waiting:  # tasks overlap, so a moment's wait makes the next batch larger
                await asyncio.sleep(LINGER_SECONDS)

    async def _round_trip(self, commands: list[Command], *, atomic: bool) -> list[Any]:
        """Sends one batch.

        Lone commands go without MULTI, in which a Redis that is full would refuse even reads.
        """
        transaction = self._sender.pipeline(transaction=atomic or self.fence is not None)
        async with asyncio.timeout(TIMEOUT_SECONDS), transaction:
            if self.fence:
                await _watch_fence(transaction, *self.fence)
                transaction.multi()  # type: ignore[no-untyped-call]
            for words, options in commands:
                transaction.execute_command(*words, **options)
            return await transaction.execute(raise_on_error=False)


class _Group(Pipeline):
    """A pipeline that joins the next batch. Once it watches a key, it is a plain transaction."""

    def __init__(self, client: PipeliningRedis) -> None:
        super().__init__(client.connection_pool, client.response_callbacks, True, None)
        self._client = client
        self._commands: list[Command] = []
        self._is_batched = True

    async def __aexit__(self, kind: object, error: Exception | None, trace: object) -> None:
        await self.reset()  # type: ignore[no-untyped-call]
        if isinstance(error, ResponseError):
            raise _as_outage(error) from None

    async def watch(self, *names: KeyT) -> None:  # type: ignore[override]
        self._is_batched = False
        if self._client.fence:
            await _watch_fence(self, *self._client.fence)
        await super().watch(*names)

    def execute_command(self, *args: Any, **options: Any) -> Any:
        if not self._is_batched:
            return super().execute_command(*args, **options)
        self._commands.append((args, options))
        return self

    async def execute(self, raise_on_error: bool = True) -> list[Any]:
        if not self._is_batched:
            return await super().execute(raise_on_error)
        commands, self._commands = self._commands, []
        return await self._client.send(commands) if commands else []


async def _watch_fence(transaction: Pipeline, key: str, term: str) -> None:
    await Pipeline.watch(transaction, key)
    if await transaction.get(key) != term:
        raise Unavailable("Another replica has taken over.")


def _as_outage(error: Exception) -> Exception:
    if isinstance(error, WatchError):
        return Unavailable("Redis is away, or another replica has taken over.")
    cause = str(error).rpartition("error: ")[2]  # what comes before quotes the command
    if isinstance(error, ResponseError) and any(sign in cause for sign in PASSING_ERRORS):
        return Unavailable(f"Redis takes no writes now: {cause}")
    return error


def sign_in_options(url: str, service: str, password: str, tls: Tls) -> dict[str, Any]:
    options: dict[str, Any] = {"username": service, "password": password, "decode_responses": True}
    if url.startswith("rediss:"):
        options |= {"ssl_ca_certs": tls.ca, "ssl_certfile": tls.cert, "ssl_keyfile": tls.key}
    return options


def open_store(url: str, service: str, password: str, tls: Tls) -> PipeliningRedis:
    options = sign_in_options(url, service, password, tls)
    return PipeliningRedis(
        BlockingConnectionPool.from_url(url, max_connections=16, socket_timeout=30, **options),
        # One timeout for a whole batch is cheaper than one for each reply.
        sender=ConnectionPool.from_url(url, socket_timeout=None, **options),
    )
