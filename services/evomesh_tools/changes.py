"""Makes a call that changes the world at most once, with its intent stored by memory beforehand."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence

from evomesh.bus import subjects
from evomesh.bus.connection import Bus
from evomesh.bus.consumer import outlast_outages
from evomesh.errors import UserError
from evomesh.messages.tools import Intent, Intention, Permit, ToolRequest
from evomesh.tools import ToolFailure
from evomesh_tools.call_log import CallLog, CallResult

POLL_SECONDS = 0.25
MEMORY_SECONDS = 30


async def change_once(
    bus: Bus,
    calls: CallLog,
    key: str,
    request: ToolRequest,
    tool: str,
    run: Callable[[], Awaitable[CallResult]],
) -> CallResult:
    """Runs the call, or gives what is known of the one that stands in its way."""
    if not request.may_change:
        raise ToolFailure("was not called: only an agent that works alone may make a change")
    while (result := await calls.stored(key)) is None:
        intent = Intent(id=request.id, session=request.session, tool=tool, time=time.time())
        permit = await _permit(bus, request, intent)
        if permit.granted:
            result = await run()
            await _settle(bus, intent.replace(outcome=result.outcome))
            return await calls.store(key, result)
        # Another try or another replica may be in the middle of these.
        pending = [one for one in permit.earlier if one.outcome == "unknown" or one.id == intent.id]
        if not pending:
            return CallResult(text=_refusal(permit.earlier, request.session))
        if time.time() > pending[-1].time + calls.call_seconds:
            return CallResult(failure=f"was not called. {pending[-1].account.rstrip('.')}")
        await asyncio.sleep(POLL_SECONDS)
    return result


async def _permit(bus: Bus, request: ToolRequest, intent: Intent) -> Permit:
    wanted = Intention(
        tenant=request.tenant,
        task=request.task,
        run=request.run,
        intent=intent,
        asked=request.asked,
    )
    try:
        return await bus.ask(subjects.INTEND, wanted, seconds=MEMORY_SECONDS)
    except UserError as error:
        raise ToolFailure("was not called: the task has ended") from error


async def _settle(bus: Bus, intent: Intent) -> None:
    await outlast_outages(lambda: bus.ask(subjects.SETTLE, intent, seconds=MEMORY_SECONDS))


def _refusal(earlier: Sequence[Intent], session: str) -> str:
    made = dict.fromkeys(one.account for one in earlier if one.session != session)
    return " ".join(["An earlier try at this task has acted, so this call is not made.", *made])
