"""Carries out `topology`, `why`, `isolate`, `restore` and `key`."""

import time
from itertools import groupby
from typing import Annotated

from typer import Argument, Option

from evomesh.api.agents import AgentView
from evomesh.api.graph import Decision, TopologyView
from evomesh.bus.auth_config import RULES_FILE, BrokerRules
from evomesh.bus.nkeys import agent_seed
from evomesh.client import Client
from evomesh.config.paths import AGENT_SECRET
from evomesh.config.settings import load_settings
from evomesh.errors import NotFound, UserError
from evomesh.identities import AGENTS, GATEWAY, GUESTS
from evomesh.records import DEFAULT_TENANT
from evomesh_cli.options import AgentId, AsJson
from evomesh_cli.output.terminal import print_json, print_outcome, say
from evomesh_launcher.attach import GRAPH_SERVICES, consult
from evomesh_launcher.home_setup import seed_name


def topology(
    everything: Annotated[bool, Option("--all", help="The whole history, leases too.")] = False,
    as_json: AsJson = False,
) -> None:
    async def read(client: Client) -> tuple[TopologyView, list[AgentView]]:
        graph = await client.topology()
        if everything:
            graph = graph.replace(history=tuple(await client.history(routine=True)))
        return graph, await client.agents()

    graph, agents = consult(read, GRAPH_SERVICES)
    if as_json:
        print_json(graph)
        return
    for decision in graph.history:
        _print_decision(decision)
    say(f"Generation {graph.generation}, {len(graph.edges)} edges", "bold")
    for sender, edges in groupby(graph.edges, key=lambda edge: edge[0]):
        say(f"{sender} → {', '.join(receiver for _, receiver in edges)}")
    for server in dict.fromkeys(name for names in graph.tools.values() for name in names):
        users = [agent for agent, names in graph.tools.items() if server in names]
        say(f"tool server {server} ← {', '.join(users)}")
    for agent in agents:
        if agent.state in ("isolated", "probation"):
            say(f"{agent.id}: {agent.state}. {agent.reason}")


def why(agent: AgentId, as_json: AsJson = False) -> None:
    async def read(client: Client) -> tuple[list[AgentView], list[Decision]]:
        return await client.agents(), await client.history(agent)

    agents, history = consult(read)
    view = next((view for view in agents if view.id == agent), None)
    if view is None:
        raise NotFound(f"No agent has the id {agent!r}.")
    if as_json:
        print_json({"id": agent, "state": view.state, "reason": view.reason, "history": history})
        return
    for decision in history:
        _print_decision(decision, agent)
    left_by = (
        f"It left by {view.lineage[-1].operator}."
        if view.state == "retired" and view.lineage
        else ""
    )
    say(f"{agent}: {view.state}. {view.reason or left_by}", "bold")


def isolate(
    agent: AgentId,
    now: Annotated[bool, Option("--now", help="Also cut the edges of running tasks.")] = False,
    as_json: AsJson = False,
) -> None:
    graph = consult(lambda client: client.isolate(agent, now=now), GRAPH_SERVICES)
    if as_json:
        print_json(graph)
    elif agent in graph.tools or any(sender == agent for sender, _ in graph.edges):
        say(f"{agent} is isolated. Its running tasks keep their edges; --now cuts those too.")
    else:
        say(f"{agent} is isolated: the broker refuses all that it sends to other agents.")


def restore(agent: AgentId, as_json: AsJson = False) -> None:
    graph = consult(lambda client: client.restore(agent), GRAPH_SERVICES)
    print_outcome(graph, as_json, f"{agent} is active.")


def key(
    name: Annotated[str, Argument(help="client, observer, or an agent's id.")],
    as_json: AsJson = False,
) -> None:
    settings = load_settings()
    if settings.tenant not in (None, DEFAULT_TENANT):
        raise UserError("Make a tenant's key with `evomesh token create NAME --role app --bus`.")
    folder = settings.folder
    if name in GUESTS:
        seed = folder.secret(GATEWAY, seed_name(name))
    else:
        seed = agent_seed(folder.secret(AGENTS, AGENT_SECRET), name)
        if name not in BrokerRules.read(folder.broker / RULES_FILE).agents:
            raise NotFound(f"{name!r} is not client, observer or the id of an agent in the pool.")
    if as_json:
        print_json({"name": name, "seed": seed})
    else:
        print(seed)


def _print_decision(decision: Decision, only: str | None = None) -> None:
    when = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(decision.time))
    done = "; ".join(map(str, decision.changes)) or "no change"
    say(f"{when}  {decision.trigger}: {done}", "bold")
    for reason in dict.fromkeys(text for a, text in decision.evidence.items() if only in (None, a)):
        say(f"  evidence  {reason}")
    for rejection in decision.rejections:
        say(f"  rejected  {' '.join(rejection.errors)}")
    took = f"{decision.enforced_ms:g} ms"
    say(f"  by the {decision.proposer}, enforced in {took}, generation {decision.generation}")
