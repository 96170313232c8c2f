"""Tasks and feedback that arrive on the bus."""

import contextlib
import logging
import re
import time
from collections import deque

from nats.aio.msg import Msg
from pydantic_core import from_json

from evomesh.api.tokens import Caller
from evomesh.bus import subjects
from evomesh.bus.connection import Bus
from evomesh.bus.results import announce_result
from evomesh.bus.subjects import tenant_of
from evomesh.errors import AtLimit, NotFound, Unavailable, UserError
from evomesh.task import ID_PATTERN, Failure, Feedback, Result
from evomesh.text import sha256_hex
from evomesh.validation import decode_fields, parse_as, parse_task
from evomesh_gateway.access.roles import tenant_for
from evomesh_gateway.access.tokens import BUS_SENDER
from evomesh_gateway.tasks import TaskService

log = logging.getLogger(__name__)


class BusIngress:
    def __init__(self, bus: Bus, tasks: TaskService) -> None:
        self._bus = bus
        self._tasks = tasks
        self._askers: deque[tuple[int, str, float]] = deque(maxlen=10_000)

    async def note_asker(self, live: Msg) -> None:
        """Notes a request's reply subject from its live copy, since a stream keeps none."""
        if live.reply.startswith(f"{subjects.client_inbox(tenant_of(live.subject))}."):
            self._askers.append((hash((live.subject, live.data)), live.reply, time.time()))

    async def admit(self, stored: Msg) -> None:
        try:
            task = parse_task(decode_fields(stored.data))
            task_id = task.id or _id_of_message(stored)
            tenant = tenant_for(_sender(stored), task.tenant)
            result = await self._tasks.accept(tenant, task_id, task, sent=_time_of(stored))
        except UserError as error:
            await self.refuse(stored, error)
        else:
            await self._reply(stored, result)

    async def refuse(self, stored: Msg, error: Exception) -> None:
        """Tells the sender why its task is refused. Nothing is stored, so the id stays free."""
        task_id = _claimed_id(stored.data)
        if task_id is None or await self._is_open(stored, task_id):
            task_id = _id_of_message(stored)  # never tell a running task's client that it failed
        # The cause may quote the task, and `forget` cannot reach a log.
        log.warning("Refused the message %s (%s)", task_id, type(error).__name__)
        failure: Failure = "limit" if isinstance(error, AtLimit) else "invalid"
        refusal = Result(id=task_id, status="failed", error=str(error), failure=failure)
        await self._reply(stored, refusal)

    async def take_feedback(self, stored: Msg) -> None:
        try:
            feedback = parse_as(Feedback, stored.data, "the feedback")
            if feedback.id is None:
                raise UserError("id: feedback must name its task")
            if await self._is_open(stored, feedback.id):
                raise Unavailable(f"Task {feedback.id} has no answer to judge yet.")
            result = await self._tasks.take_feedback(
                tenant_of(stored.subject), feedback.id, feedback, BUS_SENDER, given=_time_of(stored)
            )
        except UserError as error:
            await self.refuse_feedback(stored, error)
        else:
            await self._tell_asker(stored, result)

    async def refuse_feedback(self, stored: Msg, error: Exception) -> None:
        task_id = _claimed_id(stored.data) or _id_of_message(stored)
        log.warning("Refused feedback on %s (%s)", task_id, type(error).__name__)
        await self._bus.emit(
            "feedback_refused", tenant_of(stored.subject), task=task_id, error=str(error)
        )
        refusal = Result(id=task_id, status="failed", error=str(error), failure="invalid")
        await self._tell_asker(stored, refusal)

    async def _is_open(self, stored: Msg, task_id: str) -> bool:
        with contextlib.suppress(NotFound):
            return not (await self._tasks.result(tenant_of(stored.subject), task_id)).final
        return False

    async def _reply(self, stored: Msg, result: Result) -> None:
        if result.final:
            await announce_result(self._bus, tenant_of(stored.subject), result)
        await self._tell_asker(stored, result)

    async def _tell_asker(self, stored: Msg, result: Result) -> None:
        content = hash((stored.subject, stored.data))
        if askers := [asker for asker in self._askers if asker[0] == content]:
            # An earlier request with the same body may have been answered by another replica.
            asker = min(askers, key=lambda one: abs(one[2] - _time_of(stored)))
            self._askers.remove(asker)
            await self._bus.client.publish(asker[1], result.model_dump_json().encode())


def _sender(stored: Msg) -> Caller:
    return Caller(name=BUS_SENDER, role="app", tenant=tenant_of(stored.subject), operator=False)


def _time_of(stored: Msg) -> float:
    """Gives the time at which the broker took it, which holds however often it comes."""
    return stored.metadata.timestamp.timestamp()


def _id_of_message(stored: Msg) -> str:
    """Derives an id that is the same on every delivery of one message."""
    origin = f"{stored.metadata.sequence.stream} {stored.metadata.timestamp}"
    return sha256_hex(origin)[:16]


def _claimed_id(body: bytes) -> str | None:
    try:
        fields = from_json(body, allow_partial=True)
    except ValueError:
        return None
    claimed = fields.get("id") if isinstance(fields, dict) else None
    usable = isinstance(claimed, str | int) and re.fullmatch(ID_PATTERN, str(claimed))
    return str(claimed) if usable else None
