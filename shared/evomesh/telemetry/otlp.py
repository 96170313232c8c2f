"""The OpenTelemetry SDK, sending OTLP over HTTP. It reads the other OTEL_* variables itself."""

import contextlib
import os
from collections.abc import Iterator
from importlib.metadata import version

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from opentelemetry.sdk.trace.sampling import Decision

from evomesh.config.proxy import bypass_proxy_if_local
from evomesh.telemetry.spans import Attributes, Kind


class _Ids(RandomIdGenerator):
    chosen: tuple[int, int] | None = None

    def generate_trace_id(self) -> int:
        return self.chosen[0] if self.chosen else super().generate_trace_id()

    def generate_span_id(self) -> int:
        return self.chosen[1] if self.chosen else super().generate_span_id()


class Exporter:
    """A sender of spans.

    Its provider is not the global one, with which FastAPI would start traces of its own.
    """

    def __init__(self, service: str) -> None:
        pool = os.environ.get("OTEL_SERVICE_NAME") or "evomesh"
        resource = Resource.create(
            {"service.name": f"{pool}-{service}", "service.version": version("evomesh")}
        )
        for variable in ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"):
            bypass_proxy_if_local(os.environ.get(variable, "http://localhost"))
        self._ids = _Ids()
        self._provider = TracerProvider(resource=resource, id_generator=self._ids)
        self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        self._tracer = self._provider.get_tracer("evomesh")

    @contextlib.contextmanager
    def span(
        self, name: str, kind: Kind, attributes: Attributes, root: tuple[int, int] | None
    ) -> Iterator[None]:
        span = self._tracer.start_span(name, root and self._under(*root), trace.SpanKind[kind])
        try:
            # An error's message may quote a prompt, so only its type is kept.
            with trace.use_span(span, record_exception=False, set_status_on_exception=False):
                yield
        except BaseException as error:
            attributes.setdefault("error.type", type(error).__name__)
            raise
        finally:
            _end(span, attributes)

    def root(self, name: str, ids: tuple[int, int], began: float, attributes: Attributes) -> None:
        self._ids.chosen = ids
        span = self._tracer.start_span(name, Context(), start_time=int(1e9 * began))
        self._ids.chosen = None
        _end(span, attributes)

    def close(self) -> None:
        self._provider.shutdown()

    def _under(self, trace_id: int, span_id: int) -> Context:
        """Gives the context of a root span.

        Each process asks the sampler about the root, so a trace is kept or dropped whole.
        """
        decision = self._provider.sampler.should_sample(Context(), trace_id, "task").decision
        flags = trace.TraceFlags(decision is Decision.RECORD_AND_SAMPLE)
        root = trace.SpanContext(trace_id, span_id, is_remote=True, trace_flags=flags)
        return trace.set_span_in_context(trace.NonRecordingSpan(root))


def _end(span: trace.Span, attributes: Attributes) -> None:
    span.set_attributes({name: value for name, value in attributes.items() if value is not None})
    if attributes.get("error.type"):
        span.set_status(trace.StatusCode.ERROR)
    span.end()
