"""One round's operations, in an order that keeps the pool between its floor and its ceiling."""

from itertools import count

from evomesh.api.agents import Operator
from evomesh.config.settings import Settings
from evomesh.records import Agent, LifecycleState, Operation
from evomesh_lifecycle import operators
from evomesh_lifecycle.founding import agent_id
from evomesh_lifecycle.pool_state import PoolState
from evomesh_lifecycle.significance import is_last_of_its_model, lead_sign, stand_out_alike

BIRTHS = ("fork", "genesis")


def floor_and_ceiling(settings: Settings) -> tuple[int, int]:
    """Gives the bounds on the pool's size, widened to take in its founding size."""
    founders = sum(settings.founders().values())
    return min(settings.lifecycle.floor, founders), max(settings.lifecycle.ceiling, founders)


def due_round(counted: int, graded: int, settings: Settings) -> int | None:
    """Gives the count of graded tasks at which a round is due. The default skips missed ones."""
    if not (every := settings.lifecycle.every) or graded // every <= counted // every:
        return None
    return every * (graded // every if settings.rules.rations_learning else counted // every + 1)


def plan_retirement(
    agent: str, size: int, state: LifecycleState, settings: Settings
) -> tuple[Operation, ...]:
    """Plans a retirement, unless it is planned: in an outage the order comes again and again."""
    if any(one.operator == "retire" and one.agent == agent for one in state.pending):
        return ()
    successor = Operation(id=f"{agent}.0", operator="genesis", agent=agent_id(state.born + 1))
    retirement = Operation(id=f"{agent}.1", operator="retire", agent=agent)
    return (successor, retirement) if size <= floor_and_ceiling(settings)[0] else (retirement,)


def plan_round(
    pool_state: PoolState, state: LifecycleState, settings: Settings
) -> tuple[Operation, ...]:
    if pool_state.shared and pool_state.frozen:  # other tenants' grades made this round due
        return ()
    rules, (floor, ceiling) = settings.lifecycle, floor_and_ceiling(settings)
    planned: list[Operation] = []
    size, numbers = pool_state.size, count(state.born + 1)
    settled: set[str] = set()  # those who leave, or take in another

    def plan(
        operator: Operator, agent: str, other: str | None = None, niche: str | None = None
    ) -> None:
        key = f"{state.graded}.{len(planned)}"
        operation = Operation(id=key, operator=operator, agent=agent, other=other, niche=niche)
        planned.append(operation.replace(tenant=pool_state.tenant) if niche else operation)

    def has_room(operator: Operator) -> bool:
        return sum(operation.operator == operator for operation in planned) < rules.per_round

    def add(operator: Operator, parent: str | None = None, niche: str | None = None) -> None:
        nonlocal size
        if size < ceiling:
            plan(operator, agent_id(next(numbers)), parent, niche)
            size += 1

    def remove(operator: Operator, agent: str, other: str | None = None) -> None:
        nonlocal size
        if size <= floor and (operator == "prune" or not settings.rules.needs_significance):
            add("genesis")  # the successor comes first
        if size > floor:
            plan(operator, agent, other)
            settled.update(filter(None, (agent, other)))
            size -= 1

    def may_specialize(agent: str, niche: str) -> bool:
        """Tells whether it may. A tenant of a shared pool gets only one specialist a niche."""
        own = (
            one.specialty for one in pool_state.agents.values() if one.tenant == pool_state.tenant
        )
        is_served = pool_state.shared and niche in (*own, *(one.niche for one in planned))
        return not is_served and (
            not settings.rules.needs_significance or lead_sign(pool_state, agent, niche) > 0
        )

    def may_leave(agent: str, on_evidence: bool) -> bool:
        if pool_state.shared:  # the others may need it, and this tenant's teams avoid it anyway
            return False
        return not settings.rules.needs_significance or (
            on_evidence and not is_last_of_its_model(pool_state, agent, settled)
        )

    def is_free(agent: Agent) -> bool:
        return agent.id not in settled and (not agent.persona or agent.tenant == pool_state.tenant)

    for _ in range(floor - size):
        add("genesis")
    for weak in operators.due_to_prune(pool_state, rules):
        if has_room("prune") and may_leave(weak, lead_sign(pool_state, weak) < 0):
            remove("prune", weak)
    for pair in operators.due_to_merge(
        pool_state, rules, settings.teams.prior, raw_cosine=not settings.rules.needs_significance
    ):
        is_due = has_room("merge") and settled.isdisjoint(pair)
        if is_due and may_leave(pair[1], stand_out_alike(pool_state, *pair)):
            remove("merge", *pair)
    for niche in operators.niches_due_a_genesis(pool_state, rules)[: rules.per_round]:
        add("genesis", niche=niche)
    for parent, niche in operators.due_to_fork(pool_state, rules):
        if has_room("fork") and parent not in settled and may_specialize(parent, niche):
            add("fork", parent, niche)
    for agent, niche in operators.due_to_specialize(pool_state, rules):
        if (
            has_room("specialize")
            and is_free(pool_state.agents[agent])
            and may_specialize(agent, niche)
        ):
            plan("specialize", agent, niche=niche)
    return tuple(planned)
