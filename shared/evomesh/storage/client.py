"""The services' Redis client: it fences a leader's commands, and knows an outage from an error."""

from typing import Any

from redis.asyncio import BlockingConnectionPool, ConnectionPool, Redis
from redis.asyncio.client import Pipeline
from redis.exceptions import ResponseError, WatchError
from redis.typing import KeyT

from evomesh.config.tls import Tls
from evomesh.errors import Unavailable

# Redis is loading, out of memory or disk, or no longer the primary.
PASSING_ERRORS = ("MISCONF", "maxmemory", "read only", "BUSY", "NOREPLICAS", "MASTERDOWN")


class FencedRedis(Redis):
    def __init__(self, pool: ConnectionPool) -> None:
        super().__init__(connection_pool=pool)
        # While set, nothing is sent unless this key still holds this value.
        self.fence: tuple[str, str] | None = None

    async def execute_command(self, *args: Any, **options: Any) -> Any:
        if self.fence is None:
            return await self.unfenced(*args, **options)
        async with self.pipeline() as transaction:
            transaction.execute_command(*args, **options)
            [reply] = await transaction.execute()
            return reply

    def pipeline(self, transaction: bool = True, shard_hint: str | None = None) -> Pipeline:
        return _FencedPipeline(self, transaction or self.fence is not None)

    async def unfenced(self, *args: Any, **options: Any) -> Any:
        """Sends one command, whoever leads."""
        try:
            return await super().execute_command(*args, **options)  # type: ignore[no-untyped-call]
        except ResponseError as error:
            raise _as_outage(error) from None

    async def aclose(self, close_connection_pool: bool | None = None) -> None:
        await super().aclose(close_connection_pool=True)


class _FencedPipeline(Pipeline):
    def __init__(self, client: FencedRedis, transaction: bool) -> None:
        super().__init__(client.connection_pool, client.response_callbacks, transaction, None)
        self._fence = client.fence

    async def __aexit__(self, kind: object, error: Exception | None, trace: object) -> None:
        await self.reset()  # type: ignore[no-untyped-call]
        if isinstance(error, ResponseError):
            raise _as_outage(error) from None

    async def watch(self, *names: KeyT) -> None:  # type: ignore[override]
        await super().watch(*names, *(self._fence or ())[:1])
        if self._fence and await self.get(self._fence[0]) != self._fence[1]:
            raise Unavailable("Another replica has taken over.")

    async def execute(self, raise_on_error: bool = True) -> list[Any]:
        if self.watching:  # its caller tries again if a key has changed
            return await super().execute(raise_on_error)
        try:
            if self._fence and len(self):
                await self.watch()
            return await super().execute(raise_on_error)
        except (ResponseError, WatchError) as error:
            raise _as_outage(error) from None
        finally:
            await self.reset()  # type: ignore[no-untyped-call]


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


def open_store(url: str, service: str, password: str, tls: Tls) -> FencedRedis:
    options = sign_in_options(url, service, password, tls)
    return FencedRedis(
        BlockingConnectionPool.from_url(url, max_connections=16, socket_timeout=30, **options)
    )
