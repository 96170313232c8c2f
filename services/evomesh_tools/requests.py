"""Answers agents' requests for one server. Whether an agent may ask is for the broker to say."""

import json
import logging

from evomesh.bus import subjects
from evomesh.bus.consumer import OUTAGES
from evomesh.messages.tools import ToolReply, ToolRequest
from evomesh.runtime.service import Service
from evomesh.tools import ToolCall, ToolFailure
from evomesh_tools.call_log import CallLog, CallResult
from evomesh_tools.offer import definitions, is_read_only
from evomesh_tools.server import Server

log = logging.getLogger(__name__)


class ToolRequests:
    def __init__(self, service: Service, name: str) -> None:
        self._service = service
        self._name = name
        self._server = Server(service, service.settings.tools[name])
        self._in_hand: set[tuple[str, str]] = set()

    async def announce(self) -> None:
        """Logs what the server offers, so that a wrong setting shows before a task meets it."""
        try:
            names = [tool.name for tool in definitions(await self._server.tools())]
        except ToolFailure as failure:
            log.warning("The tool server %r %s.", self._name, failure)
        else:
            offer = ", ".join(names) or "nothing: no tool is read-only or named in `allow`"
            log.info("The tool server %r offers %s", self._name, offer)

    async def on_request(self, request: ToolRequest, agent: str) -> None:
        if (agent, request.id) not in self._in_hand:
            self._in_hand.add((agent, request.id))
            self._service.spawn(self._answer(request, agent))

    async def _answer(self, request: ToolRequest, agent: str) -> None:
        try:
            await self._service.bus.publish(subjects.TOOL_REPLY, await self._reply(request), agent)
        except OUTAGES:
            pass  # the agent asks again
        except Exception:  # one request must not end every task's calls
            log.exception("A request to the tool server %r failed", self._name)
        finally:
            self._in_hand.discard((agent, request.id))

    async def _reply(self, request: ToolRequest) -> ToolReply:
        try:
            if not self._server.settings.serves(request.tenant, request.niche):
                raise ToolFailure("does not serve this task's tenant and niche")
            if request.call is None:
                return ToolReply(id=request.id, tools=definitions(await self._server.tools()))
            return ToolReply(id=request.id, text=await self._result(request, request.call))
        except ToolFailure as failure:
            asked = f", asked for {request.call.name:.128}," if request.call else ""
            return ToolReply(
                id=request.id, failure=f"The tool server '{self._name}'{asked} {failure}."
            )

    async def _result(self, request: ToolRequest, call: ToolCall) -> str:
        calls = CallLog(self._service.redis, self._service.settings, request)
        key = calls.key_of(self._name, call)
        result = await calls.stored(key) or await self._run(calls, key, call, request.earlier_calls)
        if result.failure:
            raise ToolFailure(result.failure)
        if result.call == call:
            return result.text
        return (
            "Not run. A teammate has already called this tool with "
            f"{json.dumps(result.call.arguments, ensure_ascii=False):.2000}. Call it again only if "
            f"that did not do what you meant. It returned:\n{result.text}"
        )

    async def _run(self, calls: CallLog, key: str, call: ToolCall, earlier: int) -> CallResult:
        tool = next((tool for tool in await self._server.tools() if tool.name == call.name), None)
        if tool is None:
            raise ToolFailure("does not offer that tool")
        read_only = is_read_only(tool)

        async def run() -> CallResult:
            try:
                return CallResult(
                    call=call, text=await self._server.call(call, read_only=read_only)
                )
            except ToolFailure as failure:
                return CallResult(call=call, failure=str(failure))

        await calls.count(key)
        if not read_only and (rival := await calls.rival_of(key, self._name, call.name, earlier)):
            return await calls.result_of(rival)
        return await calls.run_once(key, run, read_only=read_only)
