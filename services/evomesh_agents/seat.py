"""An agent's seat in a team, as the structures and the dream use it."""

from collections.abc import Sequence

from evomesh.answers.parse.reading import read_answer, reply_schema
from evomesh.llm.structured import reader_of, schema_of
from evomesh.llm.types import Message
from evomesh.messages.agent import Note
from evomesh.messages.memory import PromptMemory
from evomesh.messages.work import TaskSpec
from evomesh.structures.seat import Reply
from evomesh_agents.prompting import compose
from evomesh_agents.session import AgentSession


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
        self.rounds = rounds
        self.form = spec.form
        self.own: Note | None = None  # its answer before it read a teammate
        self._session = session
        self._brief = spec
        self._memory = memory

    async def solve(self) -> Note:
        self.own = await self.revise("", [])
        return self.own

    async def revise(self, request: str, shown: Sequence[str]) -> Note:
        def read(reply: str) -> Note:
            return Note(text=reply, answer=read_answer(reply, self.form))

        messages = self._compose(request, shown, answering=True)
        return await self._session.call(messages, read, reply_schema(self.form)) or Note()

    async def write(self, request: str) -> Note:
        messages = self._compose(request, [], answering=False)
        return await self._session.call(messages, lambda text: Note(text=text), None) or Note()

    async def ask(self, request: str, shown: Sequence[str], reply: type[Reply]) -> Reply | None:
        messages = self._compose(request, shown, answering=False)
        return await self._session.call(messages, reader_of(reply), schema_of(reply))

    async def send(self, note: Note, *receivers: str) -> None:
        for receiver in receivers:
            await self._session.send(self._brief.id, note, receiver)

    async def receive(self, sender: str) -> Note:
        return await self._session.receive(sender)

    def remark(self, text: str) -> None:
        self._session.remark(text)

    def _compose(self, request: str, shown: Sequence[str], *, answering: bool) -> list[Message]:
        return compose(self._brief, self._memory, shown, request, answering=answering)
