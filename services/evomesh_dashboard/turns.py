"""A trace as a conversation."""

from collections.abc import Iterable

from evomesh.api.tasks import TraceEntry


def as_turns(trace: Iterable[TraceEntry]) -> list[tuple[TraceEntry, list[str | None]]]:
    """Each entry with its receivers: the same words to several teammates are one turn."""
    turns: list[tuple[TraceEntry, list[str | None]]] = []
    for entry in trace:
        last, receivers = next(
            (t for t in reversed(turns) if t[0].agent == entry.agent), (None, [])
        )
        repeats = last is not None and (last.kind, last.text) == ("message", entry.text)
        if repeats and entry.kind == "message" and entry.to not in receivers:
            receivers.append(entry.to)
        elif entry.kind != "task":
            turns.append((entry, [entry.to]))
    return turns
