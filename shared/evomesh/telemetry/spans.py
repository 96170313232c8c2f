"""Spans, if the standard OTEL_* variables ask for them. Otherwise the SDK is never imported.

A trace's id and its root span's id are hashes of `TaskSpec.key`, so no header has to carry them.
"""

import contextlib
import hashlib
import os
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Literal

from evomesh.errors import UserError

if TYPE_CHECKING:
    from evomesh.telemetry.otlp import Exporter

Kind = Literal["INTERNAL", "CONSUMER", "CLIENT"]
Attributes = dict[str, str | float | tuple[str, ...] | None]  # None is left out
PROTOCOL = "http/protobuf"

_exporter: ContextVar["Exporter | None"] = ContextVar("exporter", default=None)  # this service's


def export_is_wanted(environment: Mapping[str, str]) -> bool:
    def otlp(name: str) -> str | None:
        names = (f"OTEL_EXPORTER_OTLP_TRACES_{name}", f"OTEL_EXPORTER_OTLP_{name}")
        return next(filter(None, map(environment.get, names)), None)

    exporters = environment.get("OTEL_TRACES_EXPORTER") or ("otlp" if otlp("ENDPOINT") else "")
    if environment.get("OTEL_SDK_DISABLED", "").lower() == "true" or "otlp" not in exporters:
        return False
    if otlp("PROTOCOL") not in (None, PROTOCOL):
        raise UserError(
            f"Traces are exported only as {PROTOCOL}: set OTEL_EXPORTER_OTLP_TRACES_PROTOCOL to "
            "that, or OTEL_TRACES_EXPORTER to none."
        )
    return True


@contextlib.contextmanager
def exporting(service: str) -> Iterator[None]:
    if export_is_wanted(os.environ):
        from evomesh.telemetry.otlp import Exporter

        _exporter.set(Exporter(service))
    try:
        yield
    finally:
        if exporter := _exporter.get():
            exporter.close()
        _exporter.set(None)


def span(
    name: str, kind: Kind, attributes: Attributes, task: str | None = None
) -> AbstractContextManager[None]:
    """Opens a span under the root of `task`, or else under the current span.

    `attributes` is read at the end.
    """
    if (exporter := _exporter.get()) is None:
        return contextlib.nullcontext()
    if task is None or not _names_a_run(task):
        return exporter.span(name, kind, attributes, None)
    attributes["evomesh.task.id"] = task.partition(":")[0]
    return exporter.span(name, kind, attributes, _ids_of(task))


def end_root(task: str, began: float, attributes: Attributes) -> None:
    if exporter := _exporter.get():
        exporter.root("task", _ids_of(task), began, attributes)


def exported_trace_id(task: str) -> str | None:
    return f"{_ids_of(task)[0]:032x}" if _exporter.get() and _names_a_run(task) else None


def _names_a_run(task: str) -> bool:
    return ":" in task


def _ids_of(task: str) -> tuple[int, int]:
    """Derives the ids of a task's trace and of its root span."""
    digest = hashlib.sha256(task.encode()).digest()
    return int.from_bytes(digest[:16]), int.from_bytes(digest[16:24])
