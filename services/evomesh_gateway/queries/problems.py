"""What keeps a tenant's tasks from an answer, though every service may be healthy."""

from collections.abc import Collection

from evomesh.api.status import ProblemKind
from evomesh.errors import DaySpent
from evomesh.runtime.service import Service
from evomesh.storage import store, tables
from evomesh.storage.token_budget import check_day


async def find_problems(
    gateway: Service, tenant: str, down: Collection[str], tokens_today: int
) -> dict[ProblemKind, str]:
    agents, statuses = await store.read_together(
        gateway.redis, tables.AGENTS, tables.AGENT_STATUSES
    )
    admitted = agents.keys() & statuses.keys()
    at_work = {agents[agent].model for agent in admitted if statuses[agent].state == "active"}
    problems: dict[ProblemKind, str] = {}
    if admitted and not at_work:
        problems["agents"] = "Every agent is isolated; restore one with `evomesh restore AGENT`."
    elif at_work and at_work <= set(down):
        problems["models"] = "Every model in use is down, so no agent can answer a task."
    try:
        check_day([str(tokens_today)], gateway.settings.limits.of(tenant))
    except DaySpent as spent:
        problems["day_tokens"] = str(spent)
    return problems
