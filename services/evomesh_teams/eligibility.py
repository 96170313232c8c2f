"""Who may take a task."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from evomesh.errors import Unavailable
from evomesh.messages.work import Accepted, Team
from evomesh.records import Agent, AgentStatus


@dataclass(frozen=True)
class Eligible:
    agents: list[str]
    may_move: bool  # another model could take over, so a hanging one need not be waited out


def active_agents(roster: Mapping[str, Agent], statuses: Mapping[str, AgentStatus]) -> list[Agent]:
    return [a for a in roster.values() if a.id in statuses and statuses[a.id].state == "active"]


def find_eligible(
    task: Accepted,
    roster: Mapping[str, Agent],
    statuses: Mapping[str, AgentStatus],
    hosted: Collection[str],
    wrong: Collection[str] = (),
) -> Eligible:
    """Finds the agents that are active and running, on a model that has not failed this task.

    The models that are `wrong` on this tenant's cases take it only if no other can.
    """
    able = [agent for agent in active_agents(roster, statuses) if agent.model not in task.outages]
    ready = [agent for agent in able if agent.id in hosted and statuses[agent.id].takes_work]
    if not statuses or (able and not ready):
        raise Unavailable("No agent is ready yet.")
    responsive = [agent for agent in ready if agent.model not in task.hung]
    # If every model has seemed to hang, the task is a long one and gets its full time.
    may_move = len({agent.model for agent in responsive}) > 1
    willing = responsive or ready
    trusted = [agent for agent in willing if agent.model not in wrong] or willing
    fresh = [agent for agent in trusted if agent.id not in task.passed_over]
    # Another agent of the same model would most likely garble this task too.
    garbling = {agent.model for agent in able if agent.id in task.passed_over}
    elsewhere = [agent for agent in fresh if agent.model not in garbling]
    return Eligible([agent.id for agent in elsewhere or fresh or trusted], may_move)


def drill_team(target: str, eligible: Collection[str]) -> Team:
    """Picks a sound anchor, and the drill's agent for as long as it takes work."""
    anchor = [agent for agent in eligible if agent != target][:1]
    return (*anchor, target) if target in eligible else tuple(anchor)
