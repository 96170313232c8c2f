"""An agent's seat in a team, as the structures and the dream use it."""

from collections.abc import Sequence

from evomesh.answers.spec.checks import complaints, with_values
from evomesh.config.endpoint import OUTSIDE
from evomesh.kinds.answers import read_answer
from evomesh.kinds.registry import kind_of
from evomesh.llm.structured import reader_of, schema_of
from evomesh.llm.types import Message
from evomesh.messages.agent import Note
from evomesh.messages.briefing import PromptMemory
from evomesh.messages.work import TaskSpec
from evomesh.methods.method import Method
from evomesh.methods.registry import all_methods
from evomesh.structures.seat import Reply
from evomesh.task import Sampling
from evomesh.text import sha256_hex
from evomesh.tools import ToolCall
from evomesh_agents.enforcing import as_written, passing_values, second_try_schema
from evomesh_agents.prompting import compose
from evomesh_agents.quoting import quotes
from evomesh_agents.session import AgentSession
from evomesh_agents.toolbox import NO_MORE_CALLS, Toolbox


class AgentSeat:
    def __init__(
        self, session: AgentSession, spec: TaskSpec, rounds: int, memory: PromptMemory
    ) -> None:
        team, work = session.assignment.team, session.assignment.work
        self.me = session.me
        self.anchor = team[0]
        self.others = tuple(member for member in team if member != self.me)
        self.place = team.index(self.me)
        self.stops = work.plan.stops if work.kind == "solving" else {}
        named = work.plan.method_at(self.place) if work.kind == "solving" else None
        self._method = all_methods().get(named or "") if session.may_use(named) else None
        self.rounds = rounds
        self.form = spec.form
        self.own: Note | None = None  # its answer before it read a teammate
        self.own_calls: tuple[ToolCall, ...] = ()
        self._refusals = work.refusals if work.kind == "solving" else ()
        self._is_checked = bool(spec.check) and work.kind == "solving" and not work.exam
        servers = session.tools.servers_for(work) if work.kind == "solving" else ()
        self.toolbox = Toolbox(session, spec, () if session.is_outside else servers)
        self._session = session
        self._spec = spec
        # An outside agent reads one text, in which examples cannot be turns.
        self._memory = memory.replace(as_examples=False) if session.is_outside else memory

    async def solve(self) -> Note:
        self.own = await self.revise("", [])
        self.own_calls = self.toolbox.first_calls
        return self.own

    async def revise(self, request: str, shown: Sequence[str]) -> Note:
        read = [*self._refusals, *shown]
        note = await self._by_method(self._method, request, read) if self._method else None
        note = note or await self._reply(request, read, answering=True)
        note = note.replace(method=OUTSIDE) if self._session.is_outside else note
        return await self._checked(note, has_read_others=bool(shown))

    async def write(self, request: str) -> Note:
        return await self._reply(request, [], answering=False)

    async def ask(self, request: str, shown: Sequence[str], reply: type[Reply]) -> Reply | None:
        results, sampling = self.toolbox.results, self._sampling(answering=False)
        messages = compose(
            self._spec, self._memory, shown, request, answering=False, results=results
        )
        return await self._session.call(messages, reader_of(reply), schema_of(reply), sampling)

    async def send(self, note: Note, *receivers: str) -> None:
        for receiver in receivers:
            await self._session.send(self._spec.id, note, receiver)

    async def receive(self, sender: str) -> Note:
        return await self._session.receive(sender)

    def remark(self, text: str) -> None:
        self._session.remark(text)

    async def _by_method(self, method: Method, request: str, shown: Sequence[str]) -> Note | None:
        """Gives None if the method comes to no answer, and the model is then asked plainly."""
        session, sampling = self._session, self._sampling(answering=False)
        memory = self._memory.replace(cases=self._memory.cases[: method.most_cases])
        messages = compose(self._spec, memory, shown, request, answering=True, method=method)
        if (reply := await session.call(messages, str, None, sampling)) is None:
            return None
        try:
            if method.is_followed_in(reply):
                answer = await method.answer(reply, kind_of(self.form), session.run_program)
                # Others would imitate a program, and nobody would run theirs.
                text = f"Answer: {answer}" if method.needs_sandbox else reply
                note = Note(text=text, answer=answer, method=method.name)
            else:
                note = Note(text=reply, answer=read_answer(reply, self.form))
        except ValueError as error:
            self.remark(f"The method '{method.name}' gives no answer. {error}")
            return None
        return note.replace(witness=witness_of(session.model, messages, sampling))

    async def _reply(self, request: str, shown: Sequence[str], *, answering: bool) -> Note:
        """Asks the model, and runs the pool's tools for it, until it answers or cannot go on."""
        box, sampling = self.toolbox, self._sampling(answering=answering)
        callers = self.form.tools if answering else None

        def read(reply: str) -> Note | list[ToolCall]:
            if calls := box.calls_in(reply, callers):
                return calls
            return Note(text=reply, answer=read_answer(reply, self.form) if answering else None)

        while True:
            tools = await box.offer(callers)
            messages = compose(
                self._spec,
                self._memory,
                shown,
                f"{request}\n{NO_MORE_CALLS}".strip() if box.is_spent else request,
                answering=answering,
                results=box.results,
                has_tools=tools is not None,
            )
            # On many servers, a reply that is held to a schema cannot call a tool.
            schema = kind_of(self.form).reply_schema if answering and not tools else None
            match await self._session.call(messages, read, schema, sampling, tools):
                case None:
                    return Note()
                case Note() as note:
                    note = await self._held_to_checks(note, messages, sampling)
                    return note.replace(witness=witness_of(self._session.model, messages, sampling))
                case calls if proposal := box.proposal_in(calls):
                    witness = witness_of(self._session.model, messages, sampling)
                    return proposal.replace(witness=witness)
                case calls:
                    await box.run(calls)

    async def _checked(self, note: Note, *, has_read_others: bool) -> Note:
        """Adds what the task's own check says of the answer."""
        if not self._is_checked or note.answer is None or note.proposes:
            return note
        spec, box = self._spec, self.toolbox
        check = await self._session.check(spec, note.answer)
        if check.failed:
            known = [spec.prompt, spec.instruction or "", *map(str, box.first_calls)]
            is_quote = quotes(check.detail, (turn.content for turn in box.results), known)
            # It cannot tell what results others have read.
            check = check.replace(may_keep=not (is_quote or spec.used_tools))
        if check.objection and not has_read_others:
            self.remark(check.objection)
        return note.replace(check=check)

    async def _held_to_checks(
        self, note: Note, messages: Sequence[Message], sampling: Sampling | None
    ) -> Note:
        """Mends the fields that fail a learned check, with one more call if it must."""
        checks, text = self._memory.checks, self._spec.prompt
        if note.answer is None or not complaints(checks, note.answer, text):
            return note
        answer = with_values(note.answer, as_written(checks, note.answer, text), self.form)
        answer = answer or note.answer
        wrong = complaints(checks, answer, text)
        # A cell is not asked for again: without its answer, the model would not know the row.
        if failed := [check for check in checks if check.path in wrong]:
            told = " ".join(wrong[check.path] for check in failed)
            self.remark(f"Its answer fails a learned check. {told}")
            again = [*messages, Message(role="user", content=f"{told} Reply with these alone.")]
            values = await self._session.call(
                again,
                lambda reply: passing_values(reply, failed, answer, text),
                second_try_schema(failed, answer, text),
                sampling,
            )
            answer = with_values(answer, values or {}, self.form) or answer
        return note if answer == note.answer else Note(text=answer, answer=answer)

    def _sampling(self, *, answering: bool) -> Sampling | None:
        """Gives the task's sampling. Only prose gets stop sequences, which would break JSON."""
        sampling = self._spec.sampling
        is_prose = answering and not kind_of(self.form).replies_in_json
        return sampling if is_prose or sampling is None else sampling.replace(stop=None)


def witness_of(model: str, messages: Sequence[Message], sampling: Sampling | None) -> str | None:
    """Digests a call whose reply is settled by what it sends, so that its repeats count as one."""
    if sampling is None or (sampling.temperature != 0 and sampling.seed is None):
        return None
    return sha256_hex(repr((model, messages)))[:16]
