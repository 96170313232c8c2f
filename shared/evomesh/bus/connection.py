"""One identity's typed connection to NATS."""

import asyncio
import contextlib
import logging
import re
from collections.abc import Awaitable, Callable
from typing import Any

import nats.errors
import nats.js.errors
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.aio.subscription import Subscription
from pydantic import JsonValue, ValidationError

from evomesh.api.status import Event
from evomesh.bus import subjects
from evomesh.bus.in_hand import request_while_in_hand
from evomesh.bus.large_bodies import LargeBodies
from evomesh.bus.subjects import M, Queue, R, Rpc, Subject
from evomesh.config.timing import timing
from evomesh.config.tls import Tls
from evomesh.errors import (
    HTTP_STATUSES,
    NoAnswer,
    RemoteError,
    Unavailable,
    Unconfirmed,
    UserError,
    explain,
)

ERROR_HEADER = "Evomesh-Error"  # names the class that the asker is to raise
_ERRORS = {kind.__name__: kind for kind in (*HTTP_STATUSES, RemoteError, Unavailable, UserError)}
CLOSE_SECONDS = 2
PING_SECONDS = 30
CLUSTER_PING_SECONDS = 10  # so that a node which has gone without a word is soon left
_STREAM_FULL = 10077
_DENIED = re.compile(r'permissions violation for publish to "([^"]+)"')

log = logging.getLogger(__name__)


class Bus:
    def __init__(
        self,
        name: str,
        on_denied: Callable[[str], Awaitable[None]] | None = None,
        on_disconnect: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        self.name = name
        self.client = Client()
        self.jetstream = self.client.jetstream()
        self.large = LargeBodies(self.client, name)
        self._on_denied = on_denied
        self._on_disconnect = on_disconnect
        self._on_reconnect: list[asyncio.Event] = []
        self._closing: asyncio.Task[None] | None = None

    async def connect(self, urls: str, seed: str, tls: Tls) -> None:
        """Waits for the broker, and reconnects for as long as the process lives."""
        try:
            await self.client.connect(
                [url.strip() for url in urls.split(",")],
                tls=tls.context if urls.startswith("tls:") else None,
                ping_interval=CLUSTER_PING_SECONDS if "," in urls else PING_SECONDS,
                name=self.name,
                nkeys_seed_str=seed,
                inbox_prefix=subjects.inbox(self.name),
                max_reconnect_attempts=-1,
                reconnect_time_wait=timing.reconnect,  # type: ignore[arg-type]
                pending_size=32 * 1024 * 1024,
                error_cb=self._on_error,
                disconnected_cb=self._on_disconnect,
                reconnected_cb=self._reconnected,
            )
        except asyncio.CancelledError:
            await self.close()  # it may be amid the handshake
            raise

    def set_on_reconnect(self, event: asyncio.Event) -> None:
        self._on_reconnect.append(event)

    async def notices(self, subject: Subject[Any]) -> asyncio.Event:
        """Gives an event that is set by each message, and whenever one may have been missed."""
        heard = asyncio.Event()

        async def hear(_: Msg) -> None:
            heard.set()

        self.set_on_reconnect(heard)
        await self.client.subscribe(subject.at(), cb=hear)
        with contextlib.suppress(nats.errors.Error):
            await self.client.flush()
        return heard

    async def close(self) -> None:
        """Closes the connection.

        It does so in a task of its own: amid a reconnect, nats-py may cancel whichever task closes
        it.
        """
        self._closing = asyncio.create_task(self.client.close())
        await asyncio.wait([self._closing], timeout=CLOSE_SECONDS)

    async def publish(self, subject: Subject[M], message: M, *tokens: str) -> None:
        await self.client.publish(subject.at(*tokens), message.model_dump_json().encode())

    async def emit(self, kind: str, tenant: str | None = None, /, **detail: JsonValue) -> None:
        """Publishes an event. One that names no tenant is shown only to the operator."""
        await self.publish(subjects.EVENT, Event(kind=kind, tenant=tenant, detail=detail), kind)

    async def enqueue(self, queue: Queue[M], message: M, key: str) -> None:
        """Queues the message, waiting for room, and returns once it is on disk.

        The broker drops a repeat of the same key.
        """
        pause = 0.01
        while not await self.offer(queue, message, key):
            await asyncio.sleep(pause := min(1.5 * pause, 0.25))

    async def offer(self, queue: Queue[M], message: M, key: str) -> bool:
        """Queues the message if there is room, and tells whether there was."""
        body = message.model_dump_json().encode()
        try:
            await self.jetstream.publish(queue.at(), body, headers={"Nats-Msg-Id": key})
        except nats.js.errors.APIError as error:
            if error.err_code == _STREAM_FULL and "maximum messages" in str(error):
                return False
            raise Unavailable(f"The broker stores nothing now: {error.description}.") from error
        return True

    async def subscribe(
        self,
        subject: Subject[M],
        handle: Callable[[M, str], Awaitable[None]],
        *tokens: str,
        shared: bool = False,
    ) -> Subscription:
        """Gives `handle` each message, and its subject's second token: on `mesh` and `up`, the
        sender.

        `shared`: of several connections under this name, only one gets each message.
        """

        async def deliver(received: Msg) -> None:
            try:
                message = subject.message.model_validate_json(received.data)
            except ValidationError as error:
                log.warning("Ignored a message on %s: %s", received.subject, explain(error))
            else:
                await handle(message, received.subject.split(".")[1])

        group = self.name if shared else ""
        return await self.client.subscribe(subject.at(*tokens), group, cb=deliver)

    async def ask(self, rpc: Rpc[M, R], message: M, *tokens: str, seconds: float) -> R:
        body, headers = await self.large.pack(message.model_dump_json().encode())
        asked, reply = tokens[0] if tokens else rpc.subscribers[0], None
        try:
            reply = await request_while_in_hand(
                self.client, asked, rpc.at(*tokens), body, seconds, headers or {}
            )
            content = await self.large.unpack(reply)
        except (nats.errors.NoRespondersError, TimeoutError) as error:
            is_unsent = reply is None and isinstance(error, nats.errors.NoRespondersError)
            kind = NoAnswer if is_unsent else Unconfirmed
            raise kind(f"The {asked} service does not answer.") from error
        if reply.headers and ERROR_HEADER in reply.headers:
            raise _ERRORS[reply.headers[ERROR_HEADER]](reply.data.decode())
        return rpc.reply.model_validate_json(content)

    async def refuse(self, request: Msg, error: UserError | Unavailable | RemoteError) -> None:
        """Replies with an error, which the asker's `ask` raises."""
        kind = next(name for name, kind in _ERRORS.items() if isinstance(error, kind))
        body = str(error).encode(errors="replace")
        with contextlib.suppress(nats.errors.Error):  # the asker then runs out of time
            await self.client.publish(request.reply, body, headers={ERROR_HEADER: kind})

    async def _reconnected(self) -> None:
        for event in self._on_reconnect:
            event.set()

    async def _on_error(self, error: Exception) -> None:
        if self._closing and asyncio.current_task() is not self._closing:
            raise asyncio.CancelledError  # a reconnect loop that missed its cancellation
        # A denied publish returns normally; the broker's refusal arrives here, later.
        denied = _DENIED.search(str(error))
        if denied and self._on_denied:
            await self._on_denied(denied[1])
        elif isinstance(error, OSError):
            log.debug("%s cannot reach the broker: %r", self.name, error)
        else:
            log.warning("%s: %r", self.name, error)
