"""Carries out `show` and `agents`."""

import textwrap
from typing import Annotated

from typer import Argument

from evomesh.api.agents import AgentView
from evomesh.api.tasks import TraceEntry
from evomesh.batch.ids import resolve_id
from evomesh.client import Client
from evomesh.task import Result
from evomesh_cli.options import AsJson, ExactId, by_tenant
from evomesh_cli.output.terminal import print_json, print_table, say
from evomesh_launcher.attach import consult


@by_tenant
def show(
    task_id: Annotated[str, Argument(metavar="ID")], exact: ExactId = False, as_json: AsJson = False
) -> None:
    async def read(client: Client) -> tuple[Result, list[TraceEntry]]:
        found = await resolve_id(client, task_id, exact=exact)
        return await client.result(found), await client.trace(found)

    result, trace = consult(read)
    if as_json:
        print_json(result.model_dump() | {"trace": trace})
        return
    for entry in trace:
        say(f"{entry.time - trace[0].time:6.1f} s  {_heading(entry)}", "bold")
        say(textwrap.indent(entry.text, " " * 10))
    facts = result.model_dump() | {"team": ", ".join(result.team), "tokens": result.tokens.total}
    facts |= {
        "alternatives": ", ".join(one.answer for one in result.alternatives),
        "cases": ", ".join(result.cases),
        "usage": ", ".join(
            f"{model}: {one.calls} calls, {one.prompt + one.completion} tokens"
            for model, one in result.usage.items()
        ),
    }
    for name, value in facts.items():
        if value not in (None, "", {}):
            say(f"{name:9} {value}")


@by_tenant
def agents(as_json: AsJson = False) -> None:
    views = consult(Client.agents)
    if as_json:
        print_json(views)
        return
    rows = [
        (
            *(a.id, a.model, a.method or "", a.state, sum(a.tasks.values())),
            "?" if a.lessons is None else a.lessons,
            *(_best_niche(a), _lineage(a)),
        )
        for a in views
    ]
    header = ("agent", "model", "method", "state", "tasks", "lessons", "best niche", "lineage")
    print_table(header, rows)


def _lineage(agent: AgentView) -> str:
    steps = (step for step in agent.lineage if step.operator != "found")
    return ", ".join(" ".join(filter(None, (step.operator, step.other))) for step in steps)


def _heading(entry: TraceEntry) -> str:
    if entry.kind == "message":
        return f"{entry.agent} → {entry.to}"
    if entry.kind == "reply":
        return f"{entry.agent}'s model"
    return entry.agent or entry.kind


def _best_niche(agent: AgentView) -> str:
    niche = max(agent.competence, key=agent.competence.__getitem__, default=None)
    return "" if niche is None else f"{niche} ({agent.competence[niche]:.2f})"
