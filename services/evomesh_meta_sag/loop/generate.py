"""Generate: a model proposes operations, and fixed rules do where it cannot."""

import asyncio
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import BaseModel, Field

from evomesh.api.graph import Change, Rejection
from evomesh.llm.structured import reader_of, schema_of
from evomesh.llm.types import Call, Message, ModelError
from evomesh.prompts import Prompts
from evomesh_meta_sag.loop.evaluate import GraphReport
from evomesh_meta_sag.loop.validate import may_lease
from evomesh_meta_sag.topology.graph import Graph

if TYPE_CHECKING:
    from evomesh.llm.client import ModelClient

SECONDARY_MANAGERS = 2  # added at a time

prompts = Prompts("evomesh_meta_sag")


class Proposed(BaseModel):
    op: Literal["isolate", "move_work", "set_role", "add_edge", "drop_edge", "admit", "retire"]
    agent: str = Field(max_length=32)
    to: str | None = Field(default="", max_length=32)


class Proposal(BaseModel):
    operations: Annotated[list[Proposed], Field(max_length=40)]


async def ask_model(
    model: "ModelClient",
    report: GraphReport,
    rejections: Sequence[Rejection],
    seconds: float,
    calls: list[Call],
) -> tuple[Change, ...] | str:
    """Asks the model, and gives its proposal, or why there is none."""
    question = [
        Message(
            role="user", content=prompts.render("propose", report=report, rejections=rejections)
        )
    ]
    try:
        async with asyncio.timeout(seconds):
            proposal = await model.ask(
                question, reader_of(Proposal), schema=schema_of(Proposal), calls=calls
            )
    except ModelError as error:
        return str(error)
    except TimeoutError:
        return f"The model proposed nothing within {seconds:g} seconds."
    return tuple(Change(op=p.op, agent=p.agent, to=p.to or "") for p in proposal.operations)


def apply_rules(graph: Graph, report: GraphReport) -> tuple[Change, ...]:
    changes = [
        Change(op=finding.calls_for, agent=agent) for agent, finding in report.findings.items()
    ]
    for manager in report.relieved:
        group = (manager, *graph.statuses[manager].delegates)
        free = [agent for agent in group if graph.is_active(agent) and agent not in report.findings]
        changes += [Change(op="set_role", agent=agent, to="executor") for agent in free]
    unmet = {edge for lease in graph.leases if may_lease(lease, graph) for edge in lease.edges}
    changes += [
        Change(op="add_edge", agent=sender, to=receiver)
        for sender, receiver in sorted(unmet - graph.edges)
        if sender in report.islands and sender not in report.findings
    ]
    taken = {*report.bottlenecks, *(change.agent for change in changes)}
    helpers = spare_agents(graph, report, taken)
    crowded = [agent for agent in report.bottlenecks if agent not in {c.agent for c in changes}]
    places = [
        manager
        for more in range(SECONDARY_MANAGERS)
        for manager in crowded
        if len(graph.statuses[manager].delegates) + more < report.most_delegates
    ]
    for manager, helper in zip(places, helpers, strict=False):
        changes.append(Change(op="move_work", agent=manager, to=helper))
    return tuple(changes)


def spare_agents(graph: Graph, report: GraphReport, taken: set[str]) -> list[str]:
    """Lists who could take work, the most capable first. A far worse one would not pay."""
    quality = {agent: known.quality for agent, known in report.agents.items()}
    bar = max((quality[agent] or 0 for agent in report.bottlenecks), default=0) / 2
    spare = {
        agent: bar if known is None else known
        for agent, known in quality.items()
        if graph.is_active(agent) and graph.statuses[agent].role != "manager" and agent not in taken
    }
    return sorted((agent for agent in spare if spare[agent] >= bar), key=lambda a: -spare[a])
