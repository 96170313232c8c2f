"""Who the first agents are, and which model each gets when the settings change."""

from collections import Counter
from collections.abc import Mapping, Sequence

from evomesh.api.agents import Milestone
from evomesh.records import Agent, AgentStatus, LifecycleState, Operation

Plan = Mapping[str, int]  # model name: how many agents use it


def agent_id(number: int) -> str:
    """Makes an id in lower case, as the broker writes a subject in its refusals."""
    return f"a{number:02}"


def deal_models(
    living: Mapping[str, str], fresh_ids: Sequence[str], plan: Plan, size: int
) -> dict[str, str]:
    """Assigns models in the plan's proportions, so that as few agents as possible change."""
    planned = list(Counter(plan).elements())
    places = Counter(planned[place * len(planned) // size] for place in range(size))
    dealt = {}
    for agent, model in living.items():
        if places[model] > 0:
            places[model] -= 1
            dealt[agent] = model
    waiting = [*(agent for agent in living if agent not in dealt), *fresh_ids]
    return dealt | dict(zip(waiting, places.elements(), strict=False))


def follow_plan(
    state: LifecycleState, agents: Mapping[str, Agent], plan: Plan
) -> tuple[LifecycleState, list[Agent], list[Agent]]:
    """Gives the new state, who stays, and who leaves. A pool that has learned never shrinks."""
    founders = sum(plan.values())
    size = max(founders, len(agents) if state.graded else 0)
    fresh_ids = [agent_id(state.born + number) for number in range(1, size + 1)]
    dealt = deal_models({a.id: a.model for a in agents.values()}, fresh_ids, plan, size)
    founded = (Milestone(operator="found", at_task=state.graded),)
    dismissed = Milestone(operator="dismiss", at_task=state.graded)
    living = [
        agents[name].replace(model=model)
        if name in agents
        else Agent(id=name, model=model, lineage=founded)
        for name, model in dealt.items()
    ]
    departed = [
        a.replace(lineage=(*a.lineage, dismissed)) for a in agents.values() if a.id not in dealt
    ]
    clearing = tuple(Operation(id=a.id, operator="dismiss", agent=a.id) for a in departed)
    born = state.born + len(dealt.keys() - agents.keys())
    return (
        state.replace(plan=dict(plan), born=born, pending=state.pending + clearing),
        living,
        departed,
    )


def follow_models(
    state: LifecycleState,
    before: Mapping[str, Agent],
    after: Sequence[Agent],
    models: Mapping[str, str],
) -> LifecycleState:
    """Plans to reopen the estimates of each agent that another model now answers for."""
    changes = tuple(
        Operation(id=agent.id, operator="remodel", agent=agent.id)
        for agent in after
        if agent.id in before and state.models.get(before[agent.id].model) != models[agent.model]
    )
    return state.replace(models=dict(models), pending=changes + state.pending)


def model_for_newcomer(
    plan: Plan, agents: Mapping[str, Agent], statuses: Mapping[str, AgentStatus]
) -> str | None:
    """Picks the scarcest model, of those on which most agents are doing well."""
    known = [(agents[name].model, status) for name, status in statuses.items()]
    sound = Counter(model for model, status in known if status.takes_work)
    faulty = Counter(model for model, status in known if status.isolation)
    usable = [model for model in plan if plan[model] and sound[model] > faulty[model]]
    return min(usable, key=lambda model: sound[model] / plan[model], default=None)
