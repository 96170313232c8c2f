"""An agent's part in each kind of work."""

import json

from evomesh.answers.parse.json_text import find_json
from evomesh.llm.types import Message
from evomesh.messages.agent import Consultation, Dreaming, Report, Solving
from evomesh.messages.briefing import PromptMemory
from evomesh.structures.registry import ALONE, structure_named
from evomesh_agents.dream import Dream
from evomesh_agents.seat import AgentSeat
from evomesh_agents.session import AgentSession


async def solve(session: AgentSession, work: Solving) -> Report:
    memory = work.memory.get(session.me, PromptMemory())
    if memory.lessons:
        session.remark(f"Remembers {', '.join(memory.lessons)}.")
    seat = AgentSeat(session, work.spec, work.rounds, memory)
    structure = structure_named(work.structure) if work.path == "team" else ALONE
    report = session.report(await structure.protocol(seat))
    box = seat.toolbox
    return report.replace(
        own=seat.own,
        used_tools=bool(box.results),
        first_calls=seat.own_calls,
        has_changed=report.has_changed or box.has_changed,
        proposal=box.proposal,
    )


async def dream(session: AgentSession, work: Dreaming) -> Report:
    seat = AgentSeat(session, work.graded.answered.spec, 1, PromptMemory())
    result = await Dream(seat, session.assignment.team, work).run()
    return session.report(result.model_dump_json() if result else None)


async def advise(session: AgentSession, work: Consultation) -> Report:
    question = [Message(role="user", content=work.request)]
    read = (lambda text: json.dumps(find_json(text))) if work.reply_schema else str
    reply = await session.call(question, read, work.reply_schema)
    return session.report(reply)
