"""The skeleton of every service: connect, run the handlers that it lists, report health, stop."""

import asyncio
import contextlib
import logging
import os
import signal
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from typing import Any

from nats.aio.msg import Msg

from evomesh.api.status import DeadLetter, Health
from evomesh.bus import subjects
from evomesh.bus.connection import Bus
from evomesh.bus.consumer import OUTAGES, TRIES, UNANSWERED, Consumer
from evomesh.bus.in_hand import RequestsInHand
from evomesh.bus.subjects import M, Queue, R, Rpc
from evomesh.config.paths import BUS_SEED, STORE_PASSWORD
from evomesh.config.settings import Settings
from evomesh.config.timing import timing
from evomesh.errors import RemoteError, Unavailable, UserError
from evomesh.hosting import resources
from evomesh.messages.admin import Ping
from evomesh.messages.work import Finished, Step
from evomesh.runtime.health import LOOPBACK, HealthEndpoint
from evomesh.runtime.leader_election import ELECTION_PREFIXES, lead
from evomesh.runtime.log_relay import LogRelay
from evomesh.runtime.shared_reads import SharedReads
from evomesh.runtime.watchdog import Watchdog
from evomesh.storage.client import open_store
from evomesh.storage.dead_letters import add_dead_letter
from evomesh.task import Result
from evomesh.telemetry.steps import taking_up

TRIES_IF_AWAITED = 5  # somebody waits for the result, and can send the task again

log = logging.getLogger(__name__)


class Service:
    def __init__(
        self, name: str, settings: Settings, tasks: asyncio.TaskGroup, main: asyncio.Task[Any]
    ) -> None:
        self.name = name
        self.settings = settings
        self.bus = Bus(name)
        self.redis = open_store(
            settings.address("redis"), name, self.secret(STORE_PASSWORD), settings.tls
        )
        self.reads = SharedReads(self.redis)
        self.closing = contextlib.AsyncExitStack()
        self.health_endpoint = HealthEndpoint(self.healthy)
        self.standing_by = self.started = self.is_loading = False
        self.ready: Callable[[], bool] = lambda: True
        # Each raises an outage while something that this service needs is away.
        self.checks: list[Callable[[], Awaitable[object]]] = [self.redis.ping]
        self._in_hand = RequestsInHand(self.bus.client)
        self._tasks = tasks
        self._main = main
        self._loops: list[asyncio.Task[None]] = []

    def secret(self, name: str) -> str:
        return self.settings.folder.secret(self.name, name)

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Starts `work`. An error in it ends the service, which is then started again."""
        try:
            return self._tasks.create_task(work)
        except RuntimeError:  # it is stopping, and Python would warn of work that never began
            work.close()
            raise

    def keep_running(self, work: Coroutine[Any, Any, None]) -> None:
        """Starts `work`, and ends the service if it ever ends, since the service needs it."""
        self._loops.append(loop := self.spawn(work))
        loop.add_done_callback(lambda _: self._main.cancelling() or self._main.cancel())

    def stop_loops(self) -> None:
        """Cancels them until they end, since nats-py now and then swallows a cancellation."""
        if [loop for loop in self._loops if loop.cancel()]:
            asyncio.get_running_loop().call_later(1, self.stop_loops)

    def every(
        self,
        seconds: float | None,
        work: Callable[[], Awaitable[object]],
        sooner: asyncio.Event | None = None,
        *,
        while_busy: float | None = None,
    ) -> None:
        """Runs `work` now, and again after each interval or whenever `sooner` is set.

        `while_busy` is the interval after a run that returned True.
        """
        due = sooner or asyncio.Event()

        async def repeat() -> None:
            last_outage = None
            while True:
                due.clear()
                try:
                    is_busy = await work() is True
                    last_outage, pause = None, while_busy if is_busy and while_busy else seconds
                except UNANSWERED as outage:  # another service's bug must not end this one
                    if repr(outage) != last_outage:
                        log.warning("Waiting: %s", str(outage) or repr(outage))
                    last_outage, pause = repr(outage), min(seconds or timing.retry, timing.retry)
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(pause):
                        await due.wait()

        self.keep_running(repeat())

    def consume(
        self, queue: Queue[M], handle: Callable[[M], Awaitable[None]], at_once: int = 1
    ) -> None:
        async def decode_and_handle(received: Msg) -> None:
            message = queue.message.model_validate_json(received.data)
            with taking_up(queue.pattern, message):
                await handle(message)

        tell = self._fail_task if issubclass(queue.message, Step | Finished) else None
        self.consume_raw(queue, decode_and_handle, tell, at_once)

    def consume_raw(
        self,
        queue: Queue[Any],
        handle: Callable[[Msg], Awaitable[None]],
        tell: Callable[[Msg, Exception], Awaitable[None]] | None = None,
        at_once: int = 1,
    ) -> None:
        """Works through a queue without decoding its messages.

        One that keeps failing becomes a dead letter, and `tell` lets its sender know.
        """

        async def give_up(received: Msg, error: Exception) -> None:
            try:
                if tell:
                    await tell(received, error)
            except OUTAGES:
                raise
            except Exception:
                log.exception("Nobody could be told of the failure on %s", queue.pattern)
            await self.record_dead_letter(queue.pattern, error)

        if not self.settings.dormant:
            tries = TRIES_IF_AWAITED if tell else TRIES
            self.keep_running(Consumer(self.bus, queue, handle, give_up, tries).run(at_once))

    async def record_dead_letter(self, queue: str, error: Exception) -> None:
        kind = type(error).__name__
        letter = DeadLetter(time=time.time(), service=self.name, queue=queue, error=kind)
        await add_dead_letter(self.redis, letter)

    async def answer(
        self, rpc: Rpc[M, R], handle: Callable[[M], Awaitable[R]], *tokens: str
    ) -> None:
        """Replies to requests. An error in `handle` goes to the asker, and ends nothing."""

        async def reply_to(received: Msg) -> None:
            try:
                message = rpc.message.model_validate_json(await self.bus.large.unpack(received))
                with taking_up(rpc.pattern, message):
                    reply = await handle(message)
                body, headers = await self.bus.large.pack(reply.model_dump_json().encode())
                await self.bus.client.publish(received.reply, body, headers=headers)
            except (UserError, Unavailable, RemoteError) as error:
                await self.bus.refuse(received, error)
            except OUTAGES:
                await self.bus.refuse(received, Unavailable("NATS or Redis does not answer."))
            except Exception as error:
                log.exception("%s failed", rpc.pattern)
                cause = f"The {self.name} service failed ({type(error).__name__}); see its log."
                await self.bus.refuse(received, RemoteError(cause))

        async def hold(received: Msg) -> None:
            with self._in_hand.holding(received):
                await reply_to(received)

        await self.serve(rpc.at(*tokens), hold, group=self.name)

    async def vouch_for_requests(self) -> None:
        await self.serve(subjects.IN_HAND[self.name].at(), self._in_hand.tell, group="")

    async def serve(
        self, subject: str, handle: Callable[[Msg], Coroutine[Any, Any, None]], group: str
    ) -> None:
        async def deliver(received: Msg) -> None:
            self.spawn(handle(received))

        await self.bus.client.subscribe(subject, queue=group, cb=deliver)

    async def store_is_up(self) -> bool:
        with contextlib.suppress(*OUTAGES):
            async with asyncio.timeout(2):
                return bool(await self.redis.ping())
        return False

    async def healthy(self) -> bool:
        able = self.standing_by or (self.started and self.ready())
        if able and self.bus.client.is_connected:
            with contextlib.suppress(*OUTAGES):
                async with asyncio.timeout(2):
                    for check in self.checks:
                        await check()
                return True
        return False

    async def report_health(self, _: Ping) -> Health:
        url = f"http://{self.health_endpoint.address}"
        healthy, loading = await self.healthy(), self.is_loading
        return Health(name=self.name, pid=os.getpid(), healthy=healthy, loading=loading, url=url)

    @contextlib.asynccontextmanager
    async def own_endpoint(self) -> AsyncIterator[None]:
        """Serves /healthz and /metrics.

        They take no token, so they leave loopback only on a port that the operator names.
        """
        settings = self.settings
        named = settings.health_port and not settings.process
        place = (settings.host, settings.health_port or 0) if named else (LOOPBACK, 0)
        async with self.health_endpoint.listening(*place):
            if settings.process:
                self.health_endpoint.write_target(
                    settings.folder.target_file(settings.process), self.name
                )
            yield

    async def _fail_task(self, received: Msg, error: Exception) -> None:
        cause = f"The {self.name} service failed on this task ({type(error).__name__}: {error})."
        if received.subject != subjects.FINISHED.at():
            finished = Step.model_validate_json(received.data).failed("internal", cause)
        elif (lost := Finished.model_validate_json(received.data)).result.failure != "internal":
            result = Result(id=lost.result.id, status="failed", error=cause, failure="internal")
            finished = Finished(tenant=lost.tenant, case=lost.case, run=lost.run, result=result)
        else:
            return
        await self.bus.enqueue(subjects.FINISHED, finished, f"{finished.key}:failed")


async def run_service(
    name: str, settings: Settings, start: Callable[[Service], Awaitable[None]]
) -> None:
    """Runs until SIGTERM or SIGINT, or until its event loop hangs."""
    running = asyncio.current_task()
    assert running is not None
    for stop in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(stop, running.cancel)
    watchdog = Watchdog(settings)

    async def start_watched(service: Service) -> None:
        await start(service)
        watchdog.note_started()

    watching = asyncio.create_task(watchdog.run())
    try:
        await run_until_cancelled(name, settings, start_watched)
    finally:
        watching.cancel()
        resources.OF_PROCESS.close()


async def run_until_cancelled(
    name: str, settings: Settings, start: Callable[[Service], Awaitable[None]]
) -> None:
    """Runs one service in the current task, so several can share an event loop."""
    running = asyncio.current_task()
    assert running is not None
    with contextlib.suppress(asyncio.CancelledError):
        async with contextlib.AsyncExitStack() as connections, asyncio.TaskGroup() as tasks:
            service = Service(name, settings, tasks, running)
            await connections.enter_async_context(service.own_endpoint())
            log.info("Connecting to NATS and Redis")
            connections.push_async_callback(service.redis.aclose)
            await service.bus.connect(
                settings.address("nats"), service.secret(BUS_SEED), settings.tls
            )
            connections.push_async_callback(service.bus.close)
            await connections.enter_async_context(service.closing)
            while not await service.store_is_up():
                await asyncio.sleep(0.1)
            relay = LogRelay(service.bus)
            service.keep_running(relay.run())
            await service.bus.subscribe(subjects.LOG_WANTED, relay.on_watcher, name)
            if name in ELECTION_PREFIXES:
                service.standing_by = True
                election = await connections.enter_async_context(lead(service.redis, name))
                service.standing_by = False
                service.keep_running(election.keep())
            await service.vouch_for_requests()
            await start(service)
            service.started = True
            await service.answer(subjects.HEALTH, service.report_health, name)
            log.info("Serving")
            try:
                await asyncio.Event().wait()
            finally:
                asyncio.get_running_loop().call_later(1, service.stop_loops)
