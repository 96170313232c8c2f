"""Writes a task's conversation, which travels with the task until memory stores it."""

from collections.abc import Mapping

from evomesh.api.tasks import TraceEntry
from evomesh.messages.agent import Report
from evomesh.messages.graph import Started
from evomesh.messages.memory import Retrieved
from evomesh.messages.work import Teamed
from evomesh.structures.seat import Structure

MOST_CHARACTERS = 1_000_000  # so that the task's message stays within the broker's limit


def start_of(task: Teamed, structure: Structure) -> Started:
    name = structure.name if task.path == "team" else task.path
    seats = ", ".join(f"{m} ({role})" for m, role in zip(task.team, structure.roles, strict=False))
    entry = TraceEntry(kind="team", text=f"{name}: {seats}")
    return Started(team=task.team, path=task.path, structure=name, entry=entry)


def with_trace(
    task: Teamed,
    started: Started,
    found: Retrieved,
    reports: Mapping[str, Report],
    lost: Mapping[str, str],
) -> Teamed:
    """Adds one team's conversation to the task, and the uids of what its prompts held."""
    # The subject that a report came on says whose it is; its entries' own claims do not count.
    said = [e.replace(agent=member) for member, report in reports.items() for e in report.trace]
    said += [TraceEntry(kind="remark", text=f"{member} {why}.") for member, why in lost.items()]
    trace, room = [], MOST_CHARACTERS
    for entry in (*task.trace, started.entry, *said):
        room -= len(entry.text)
        trace.append(entry if room >= 0 else entry.replace(text="[…]"))
    shown = {uid for memory in found.members.values() for uid in memory.uids}
    return task.replace(trace=tuple(trace), shown=tuple(sorted({*task.shown, *shown})))
