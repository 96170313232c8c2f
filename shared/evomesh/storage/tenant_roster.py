"""The roster as one tenant may see it. Agents are shared, but personas and niches are not."""

from evomesh.api.agents import Milestone
from evomesh.records import DEFAULT_TENANT, Agent, Roster
from evomesh.storage.erasing import erased_status


def agent_for(agent: Agent, tenant: str) -> Agent:
    """Gives the agent as it would be in a pool that served only this tenant, as its default."""

    def step_for(step: Milestone) -> Milestone:
        is_own = (step.tenant or DEFAULT_TENANT) == tenant
        return step.replace(niche=step.niche if is_own else None, tenant=None)

    own = agent if agent.tenant == tenant else agent.without_persona()
    return own.replace(tenant=DEFAULT_TENANT, lineage=tuple(map(step_for, agent.lineage)))


def roster_for(roster: Roster, tenant: str) -> Roster:
    """Gives the tenant's roster, less the errors that isolations quote, which may be another's."""
    state = roster.state
    pending = (
        one.replace(tenant=DEFAULT_TENANT, niche=one.niche if one.tenant == tenant else None)
        for one in state.pending
        if one.tenant == tenant or one.operator not in ("fork", "specialize")
    )
    return Roster(
        agents={name: agent_for(agent, tenant) for name, agent in roster.agents.items()},
        departed={name: agent_for(agent, tenant) for name, agent in roster.departed.items()},
        state=state.replace(
            niches=state.niches_of(tenant), tenants_niches={}, pending=tuple(pending)
        ),
        statuses={name: erased_status(status) for name, status in roster.statuses.items()},
    )
