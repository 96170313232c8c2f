"""One agent in one session: its model, its mail, its deadline, and the record of what it did."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any, TypeVar

from evomesh.api.tasks import TraceEntry
from evomesh.bus import subjects
from evomesh.bus.connection import Bus
from evomesh.bus.consumer import UNANSWERED
from evomesh.checking import run_check
from evomesh.errors import UserError
from evomesh.llm.reply import estimate_tokens
from evomesh.llm.types import (
    Call,
    ChangeError,
    CutOff,
    EndpointError,
    Message,
    OutageError,
    ReplyError,
)
from evomesh.messages.agent import Assignment, Envelope, Fault, Note, Report
from evomesh.messages.check import CheckResult
from evomesh.messages.programs import Program
from evomesh.messages.tools import ToolReply, ToolRequest
from evomesh.messages.work import TaskSpec
from evomesh.task import Sampling, Tokens
from evomesh.tools import Toolset
from evomesh_agents.mailbox import Mailbox
from evomesh_agents.model_caller import Hang, ModelCaller
from evomesh_agents.tool_client import ToolClient

# Together these keep a report within the broker's limit on a message.
MAX_REPLY_CHARS = 200_000
MAX_TRACE_CHARS = 20_000
OUT_OF_TOKENS = Fault(kind="limit", error="Its share of limits.task_tokens is spent.")

T = TypeVar("T")


class AgentSession:
    def __init__(
        self,
        assignment: Assignment,
        bus: Bus,
        caller: ModelCaller,
        mail: Mailbox,
        tools: ToolClient,
        host: Bus,
    ) -> None:
        self.me = bus.name
        self.assignment = assignment
        self.tools = tools
        self._bus = bus
        self._host = host  # an agent's own key does not reach the grader
        self._caller = caller
        self._model_seconds = 0.0
        self._mail = mail
        self._began = time.monotonic()
        self._deadline = asyncio.get_running_loop().time() + assignment.seconds
        self._waiting: asyncio.Timeout | None = None
        self._fault: Fault | None = None
        self._calls: list[Tokens] = []
        self._trace: list[TraceEntry] = []

    @property
    def model(self) -> str:
        return self._caller.endpoint.name

    @property
    def is_outside(self) -> bool:
        return self._caller.endpoint.config.is_outside

    def may_use(self, method: str | None) -> bool:
        """Tells whether its model's settings allow it. An examination may name any method."""
        listed = self._caller.endpoint.config.methods
        return not self.is_outside and (listed is None or method in listed)

    async def call(
        self,
        messages: Sequence[Message],
        read: Callable[[str], T],
        schema: dict[str, Any] | None,
        sampling: Sampling | None = None,
        tools: Toolset | None = None,
    ) -> T | None:
        """Asks the model. Gives None if no usable reply comes in time."""

        def read_bounded(reply: str) -> T:
            if not reply.strip():
                raise ValueError("The reply is empty.")
            if len(reply) > MAX_REPLY_CHARS:
                raise ValueError(f"The reply is longer than {MAX_REPLY_CHARS} characters.")
            return read(reply)

        if self._is_over:
            return None
        room = self._room_to_reply(messages)
        if room is not None and room <= 0:
            self._fault = OUT_OF_TOKENS
            self.remark(f"Abstains. {OUT_OF_TOKENS.error}")
            return None
        calls: list[Call] = []
        began = time.perf_counter()
        try:
            async with self._in_time():
                return await self._caller.ask(
                    self.assignment.work,
                    messages,
                    read_bounded,
                    schema,
                    calls,
                    room,
                    self._began,
                    sampling,
                    tools,
                )
        except EndpointError as error:
            may_pass = isinstance(error, OutageError)
            self._fault = Fault(kind="errors", error=str(error), may_pass=may_pass)
        except Hang as error:
            self._fault = Fault(kind="hangs", error=str(error))
        except ChangeError as error:
            self._fault = Fault(kind="tool", error=str(error))
        except ReplyError as error:
            used_up = room is not None and sum(call.tokens.completion for call in calls) >= room
            partial = error.partial[:MAX_REPLY_CHARS] if isinstance(error, CutOff) else None
            malformed = Fault(kind="malformed", error=str(error), partial=partial)
            self._fault = OUT_OF_TOKENS if used_up else malformed
        except TimeoutError:
            queued = time.perf_counter() - began - sum(call.seconds for call in calls)
            self._fault = self._out_of_time(queued)
        finally:
            self._model_seconds += time.perf_counter() - began
            for call in calls:
                self._calls.append(call.tokens)
                text = call.reply[:MAX_TRACE_CHARS]
                self._trace.append(TraceEntry(kind="reply", text=text, tokens=call.tokens))
        self.remark(f"Abstains. {self._fault.error}")
        return None

    async def ask_tools(self, server: str, request: ToolRequest) -> ToolReply | None:
        """Asks a tool server. Gives None if nothing comes in time, and the member abstains."""
        if self._is_over:
            return None
        try:
            async with self._in_time():
                reply = await self.tools.ask(server, request)
            if reply.failure is None:
                return reply
            self._fault = Fault(kind="tool", error=reply.failure)
        except TimeoutError:
            cause = f"Its time ran out while it waited for the tool server '{server}'."
            self._fault = Fault(kind="tool", error=cause)
        self.remark(f"Abstains. {self._fault.error}")
        return None

    async def check(self, spec: TaskSpec, answer: str) -> CheckResult:
        with contextlib.suppress(TimeoutError):
            async with self._in_time():
                return await run_check(self._host, spec, answer)
        return CheckResult(detail="The task's time ran out first.")

    async def run_program(self, code: str) -> str:
        """Gives what the code prints in the sandbox. A ValueError says why it did not end."""
        assert self.assignment.work.kind == "solving"
        program = Program(tenant=self.assignment.work.spec.tenant, code=code)
        try:
            async with self._in_time():
                seconds = self.assignment.seconds
                printed = await self._host.ask(subjects.RUN_PROGRAM, program, seconds=seconds)
        except (UserError, TimeoutError, *UNANSWERED) as error:
            raise ValueError(f"The sandbox did not run it. {error}") from error
        if printed.error:
            raise ValueError(printed.error)
        return printed.output[-MAX_TRACE_CHARS:]

    async def send(self, task_id: str, note: Note, receiver: str) -> None:
        envelope = Envelope(task_id=task_id, session=self.assignment.session, note=note)
        if receiver == self.me:
            self._mail.deliver(self.me, note)
            return
        await self._bus.publish(subjects.MESH, envelope, self.me, receiver)
        if note.text:
            text = note.text[:MAX_TRACE_CHARS]
            self._trace.append(TraceEntry(kind="message", to=receiver, text=text))

    async def receive(self, sender: str) -> Note:
        note = None
        with contextlib.suppress(TimeoutError):
            async with self._in_time():
                note = await self._mail.take(sender)
        if note is None:
            self.remark(f"Nothing came from {sender}.")
        return note or Note()

    def remark(self, text: str) -> None:
        self._trace.append(TraceEntry(kind="remark", text=text))

    def note_tool(self, text: str) -> None:
        self._trace.append(TraceEntry(kind="tool", text=text[:MAX_TRACE_CHARS]))

    def dismiss(self) -> None:
        """Ends the session's time now, so the protocol runs out without another model call."""
        self._deadline = asyncio.get_running_loop().time()
        if self._waiting and not self._waiting.expired():
            self._waiting.reschedule(self._deadline)

    def report(self, answer: str | None) -> Report:
        return Report(
            session=self.assignment.session,
            answer=answer,
            model=self.model,
            model_seconds=self._model_seconds,
            fault=self._fault,
            has_changed=self._caller.has_changed,
            tokens=self._caller.endpoint.config.billed(self._calls),
            trace=tuple(self._trace),
        )

    @property
    def _is_over(self) -> bool:
        """Tells whether its endpoint, a tool or its time has already failed it in this session."""
        return self._fault is not None and self._fault.kind != "malformed"

    def _out_of_time(self, queued: float) -> Fault:
        """Words a timeout. A task that spent much of its time queued gets another try."""
        seconds = self.assignment.seconds
        crowded = queued > seconds / 4
        where = " while its model was busy with other tasks" if crowded else ""
        cause = f"Its time ran out{where} (task_seconds is {seconds:g})."
        return Fault(kind="limit", error=cause, may_pass=crowded)

    def _room_to_reply(self, messages: Sequence[Message]) -> int | None:
        work = self.assignment.work
        if work.kind != "solving" or work.allowance is None:
            return None
        prompt = estimate_tokens(sum(len(message.content) for message in messages))
        return work.allowance - sum(call.total for call in self._calls) - prompt

    @contextlib.asynccontextmanager
    async def _in_time(self) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout_at(self._deadline) as self._waiting:
                yield
        finally:
            self._waiting = None
