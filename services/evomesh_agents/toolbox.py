"""The tools that one member may call in one task, and what its calls have returned."""

import json
import re
import secrets
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, count

from evomesh.answers.parse.tool_calls import read_calls
from evomesh.messages.agent import PROPOSAL, Note
from evomesh.messages.tools import ListedTool, ToolReply, ToolRequest, full_name
from evomesh.messages.work import TaskSpec
from evomesh.task import Turn
from evomesh.tools import Tool, ToolCall, ToolCalls, Toolset
from evomesh_agents.session import AgentSession

NO_MORE_CALLS = "You can look nothing more up. Answer with what you have."


@dataclass(frozen=True)
class PoolTool:
    server: str
    name: str  # on its server
    read_only: bool
    offered: Tool

    @property
    def full_name(self) -> str:
        return full_name(self.server, self.name)


class Toolbox:
    def __init__(self, session: AgentSession, spec: TaskSpec, servers: Sequence[str]) -> None:
        self.results: list[Turn] = []
        self.first_calls: tuple[ToolCall, ...] = ()  # chosen before it had read any result
        self.has_changed = False
        self.proposal: Note | None = None  # its latest
        self._session = session
        self._spec = spec
        self._unlisted = list(servers)
        self._tools: dict[str, PoolTool] = {}
        self._asked = frozenset[str]()
        self._is_alone = len(session.assignment.team) == 1

    @property
    def is_spent(self) -> bool:
        return len(self.results) >= self._session.tools.most_calls

    async def offer(self, callers: Toolset | None) -> Toolset | None:
        """Gives the caller's tools together with the pool's."""
        while self._unlisted:
            server = self._unlisted.pop(0)
            listing = await self._ask(server)
            for tool in listing.tools if listing else ():
                self._add(server, tool)
        return callers if self.is_spent else self._with(callers)

    def calls_in(self, reply: str, callers: Toolset | None) -> list[ToolCall]:
        """Returns the reply's calls of the pool's tools. A ValueError is for the model to read."""
        tools = self._with(callers) if self._tools else None
        calls = tools and read_calls(reply, tools)
        own = [call for call in calls.tool_calls if call.name in self._tools] if calls else []
        if own and self.is_spent:
            raise ValueError(NO_MORE_CALLS)
        return own

    def proposal_in(self, calls: Iterable[ToolCall]) -> Note | None:
        """Turns changes into an answer for the team to weigh, if this member can be outvoted."""
        changes = [call for call in calls if not self._tools[call.name].read_only]
        if self._is_alone or not changes:
            return None
        names = ", ".join(sorted({self._tools[call.name].full_name for call in changes}))
        text = f"I propose these calls, not yet made: {ToolCalls(tool_calls=tuple(changes)).text}"
        self.proposal = Note(text=text, answer=PROPOSAL + names)
        self._session.remark(f"Proposes to call {names}.")
        return self.proposal

    async def run(self, calls: Sequence[ToolCall]) -> None:
        """Makes the calls in order. After a failure the session lets the member do no more."""
        self.first_calls = self.first_calls or tuple(calls)
        for call in calls:
            tool = self._tools[call.name]
            reply = None if self.is_spent else await self._call(tool, call)
            if reply is None:
                return
            self.results.append(Turn(role="tool", call=call, content=reply.text))

    async def _call(self, tool: PoolTool, call: ToolCall) -> ToolReply | None:
        self.has_changed |= not tool.read_only
        arguments = json.dumps(call.arguments, ensure_ascii=False)
        self._session.note_tool(f"Calls {tool.full_name} with {arguments}.")
        reply = await self._ask(tool.server, call.replace(name=tool.name))
        self._asked |= {tool.full_name}
        if reply:
            self._session.note_tool(f"{tool.name} returned {len(reply.text):,} characters.")
        return reply

    async def _ask(self, server: str, call: ToolCall | None = None) -> ToolReply | None:
        spec = self._spec
        request = ToolRequest(
            id=secrets.token_hex(8),
            tenant=spec.tenant,
            niche=spec.niche,
            task=spec.id,
            run=spec.run,
            session=self._session.assignment.session,
            call=call,
            may_change=self._is_alone,
            asked=self._asked,
        )
        return await self._session.ask_tools(server, request)

    def _add(self, server: str, tool: ListedTool) -> None:
        callers = self._spec.form.tools.functions if self._spec.form.tools else ()
        name = free_name(tool.name, server, {*self._tools, *(one.name for one in callers)})
        offered = Tool(name=name, description=tool.description, parameters=tool.parameters)
        self._tools[name] = PoolTool(server, tool.name, tool.read_only, offered)

    def _with(self, callers: Toolset | None) -> Toolset | None:
        own = tuple(tool.offered for tool in self._tools.values())
        if not own:
            return callers
        tools = callers or Toolset.model_construct(functions=())
        return tools.replace(functions=(*tools.functions, *own))


def free_name(name: str, server: str, taken: Collection[str]) -> str:
    """Gives a tool a name that model servers accept, and that no other tool on offer has."""
    name = re.sub(r"[^A-Za-z0-9_-]", "_", name) or server
    numbered = (f"{name[:60]}_{number}" for number in count(2))
    names = chain((name[:64], f"{server}_{name}"[:64]), numbered)
    return next(one for one in names if one not in taken)
