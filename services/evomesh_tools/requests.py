"""Answers agents' requests for one server. Whether an agent may ask is for the broker to say."""

import logging
from functools import partial

from evomesh.bus import subjects
from evomesh.bus.consumer import OUTAGES
from evomesh.messages.tools import ToolReply, ToolRequest, full_name
from evomesh.runtime.service import Service
from evomesh.tools import ToolCall, ToolFailure
from evomesh_tools.call_log import CallLog, CallResult
from evomesh_tools.changes import change_once
from evomesh_tools.offer import definitions, is_read_only, is_usable, result_text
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
            listed = await self._server.tools()
            names = [tool.name for tool in definitions(listed)]
        except ToolFailure as failure:
            log.warning("The tool server %r %s.", self._name, failure)
        else:
            offer = ", ".join(names) or "nothing: no tool is read-only or named in `allow`"
            log.info("The tool server %r offers %s", self._name, offer)
            for name in (tool.name for tool in listed if not is_usable(tool)):
                log.warning("The tool %.128r of %r has an invalid schema.", name, self._name)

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
        result = await calls.stored(key) or await self._run(calls, key, request, call)
        if result.failure:
            raise ToolFailure(result.failure)
        return result.text

    async def _run(
        self, calls: CallLog, key: str, request: ToolRequest, call: ToolCall
    ) -> CallResult:
        tool = next((tool for tool in await self._server.tools() if tool.name == call.name), None)
        if tool is None:
            raise ToolFailure("does not offer that tool")
        await calls.count(key)
        run = partial(self._call, call, read_only=is_read_only(tool))
        if is_read_only(tool):
            return await calls.look_up_once(key, run)
        name = full_name(self._name, call.name)
        return await change_once(self._service.bus, calls, key, request, name, run)

    async def _call(self, call: ToolCall, *, read_only: bool) -> CallResult:
        result = CallResult()
        try:
            reply = await self._server.call(call, read_only=read_only)
            result = result.replace(outcome="reported an error" if reply.is_error else "succeeded")
            most = self._service.settings.limits.tool_characters
            return result.replace(text=result_text(reply, most))
        except ToolFailure as failure:
            return result.replace(failure=str(failure))
