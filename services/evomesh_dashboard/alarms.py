"""What the header says of the pool, and which changes of the graph matter most."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from evomesh.api.agents import AgentView
from evomesh.api.graph import Decision
from evomesh.api.status import PoolStatus, ProblemKind
from evomesh_dashboard.rendering import counted

TOGETHER_SECONDS = 300
PROBLEMS: dict[ProblemKind, str] = {
    "models": "No model answers",
    "agents": "Every agent is isolated",
    "day_tokens": "Today's tokens are spent",
    "embedder": "Down: embedding model",
    "disk": "The disk is full",
}


class Alarm(NamedTuple):
    tone: Literal["good", "warn", "bad"]
    words: str
    view: str  # that tells more


def alarms(status: PoolStatus, agents: Sequence[AgentView]) -> list[Alarm]:
    """Gives the worst first. All is called well only if there is nothing else to say."""
    found = []
    if down := [*status.unhealthy, *(f"model {name}" for name in status.outages)]:
        found.append(Alarm("bad", f"Down: {', '.join(down)}", "services"))
    found += [Alarm("bad", PROBLEMS[kind], "services") for kind in status.problems]
    if cut := cut_models(agents):
        found.append(Alarm("bad", f"Cut off: model {', '.join(cut)}", "changes"))
    if wrong := sorted({alert.model for alert in status.alerts if alert.kind == "wrong"}):
        found.append(Alarm("bad", f"Wrong answers: model {', '.join(wrong)}", "services"))
    if apart := sorted({alert.model for alert in status.alerts if alert.kind == "disagrees"}):
        found.append(Alarm("warn", f"Disagreement: model {', '.join(apart)}", "services"))
    out = [a for a in agents if a.state in ("isolated", "probation") and a.model not in cut]
    if out:
        found.append(Alarm("warn", f"{counted(len(out), 'agent')} isolated", "pool"))
    if status.frozen:
        held = f", {status.held_feedback:,} feedback held" if status.held_feedback else ""
        found.append(Alarm("warn", f"Frozen{held}", "services"))
    return found or [Alarm("good", "All services are healthy", "services")]


def cut_models(agents: Sequence[AgentView]) -> dict[str, list[AgentView]]:
    """Gives the models none of whose agents takes work, each with those agents."""
    living = defaultdict(list)
    for agent in agents:
        if agent.state != "retired":
            living[agent.model].append(agent)
    return {model: own for model, own in living.items() if all(a.state != "active" for a in own)}


def as_one(decisions: Iterable[Decision]) -> list[Decision]:
    """Joins neighbours, newest first, that did the same to other agents at about the same time."""
    joined: list[Decision] = []
    for one in decisions:
        last = joined[-1] if joined else None
        if last and _kind(last) == _kind(one) and last.time - one.time < TOGETHER_SECONDS:
            changes = tuple(dict.fromkeys((*last.changes, *one.changes)))
            if len(changes) == len(last.changes) + len(one.changes):
                joined[-1] = last.replace(changes=changes, evidence=one.evidence | last.evidence)
                continue
        joined.append(one)
    return joined


def _kind(decision: Decision) -> object:
    operations = {change.op for change in decision.changes}
    return decision.trigger, decision.proposer, decision.rejections, operations


def is_retry(decision: Decision) -> bool:
    """Tells whether it only begins a probation, or ends one that changed nothing."""
    operations = {change.op for change in decision.changes}
    return decision.trigger == "probation" and operations <= {"probation", "isolate"}
