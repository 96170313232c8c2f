"""Takes forgotten tasks out of a roster. The same rules serve Redis and the snapshots."""

from evomesh.messages.admin import Erasure
from evomesh.messages.monitoring import QUOTE
from evomesh.records import DEFAULT_TENANT, Agent, AgentStatus, Roster, qualified_id
from evomesh.storage.tables import niche_key


def erased_roster(roster: Roster, erasure: Erasure) -> Roster:
    def is_gone(tenant: str | None, niche: str | None) -> bool:
        return niche is not None and niche_key(tenant or DEFAULT_TENANT, niche) in erasure.niches

    def erased(agent: Agent) -> Agent:
        sources = {qualified_id(agent.tenant, source.task) for source in agent.persona_sources}
        if is_gone(agent.tenant, agent.specialty) or sources & erasure.tasks:
            agent = agent.without_persona()
        steps = (s.replace(niche=None) if is_gone(s.tenant, s.niche) else s for s in agent.lineage)
        return agent.replace(lineage=tuple(steps))

    state = roster.state
    for tenant in (DEFAULT_TENANT, *state.tenants_niches):
        kept = tuple(niche for niche in state.niches_of(tenant) if not is_gone(tenant, niche))
        state = state.with_niches(tenant, kept)
    pending = tuple(one for one in state.pending if not is_gone(one.tenant, one.niche))
    return Roster(
        agents={name: erased(agent) for name, agent in roster.agents.items()},
        departed={name: erased(agent) for name, agent in roster.departed.items()},
        state=state.replace(pending=pending),
        statuses={name: erased_status(status) for name, status in roster.statuses.items()},
    )


def erased_status(status: AgentStatus) -> AgentStatus:
    if (isolation := status.isolation) is None:
        return status
    return status.replace(isolation=isolation.replace(reason=without_quote(isolation.reason)))


def without_quote(evidence: str) -> str:
    """Cuts off the error that evidence quotes. Its task is not known, so `forget` cuts them all."""
    return evidence.partition(QUOTE)[0]
