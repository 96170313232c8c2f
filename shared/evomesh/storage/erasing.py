"""Takes forgotten tasks out of a roster. The same rules serve Redis and the snapshots."""

from evomesh.messages.admin import Erasure
from evomesh.messages.monitoring import QUOTE
from evomesh.records import DEFAULT_TENANT, Agent, AgentStatus, Roster
from evomesh.storage.tables import niche_key


def erased_roster(roster: Roster, erasure: Erasure) -> Roster:
    def is_gone(niche: str | None) -> bool:
        return niche is not None and niche_key(DEFAULT_TENANT, niche) in erasure.niches

    def erased(agent: Agent) -> Agent:
        if is_gone(agent.specialty) or any(s.task in erasure.tasks for s in agent.persona_sources):
            agent = agent.replace(persona="", persona_sources=(), specialty=None)
        steps = (
            step.replace(niche=None) if is_gone(step.niche) else step for step in agent.lineage
        )
        return agent.replace(lineage=tuple(steps))

    state = roster.state
    return Roster(
        agents={name: erased(agent) for name, agent in roster.agents.items()},
        departed={name: erased(agent) for name, agent in roster.departed.items()},
        state=state.replace(
            niches=tuple(niche for niche in state.niches if not is_gone(niche)),
            pending=tuple(one for one in state.pending if not is_gone(one.niche)),
        ),
        statuses={name: erased_status(status) for name, status in roster.statuses.items()},
    )


def erased_status(status: AgentStatus) -> AgentStatus:
    if (isolation := status.isolation) is None:
        return status
    return status.replace(isolation=isolation.replace(reason=without_quote(isolation.reason)))


def without_quote(evidence: str) -> str:
    """Cuts off the error that evidence quotes. Its task is not known, so `forget` cuts them all."""
    return evidence.partition(QUOTE)[0]
