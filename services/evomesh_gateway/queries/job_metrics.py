"""The last day's report of each named job, as metrics."""

from collections.abc import Iterable, Iterator

from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily

from evomesh.api.reports import JobReport

# The name, the meaning, and the labels that follow `job_name`; Prometheus keeps `job` for itself.
FAMILIES = {
    "tasks": ("A job's tasks of the last day.", ["kind"]),
    "trusted_errors": ("The share of wrong ones among its trusted answers.", ["estimate"]),
    "bound": ("How it stands with its max_error.", ["kind"]),
    "model_tasks": ("Its tasks for which a model was called.", ["model"]),
    "model_tokens": ("Its tokens.", ["model"]),
    "model_cost": ("Its cost.", ["model"]),
}


def job_metrics(reports: Iterable[JobReport]) -> list[Metric]:
    families = {
        name: GaugeMetricFamily(f"evomesh_job_{name}", meaning, labels=["job_name", *labels])
        for name, (meaning, labels) in FAMILIES.items()
    }
    for report in reports:
        for name, label, value in _samples(report):
            if value is not None:
                families[name].add_metric([report.job, label], value)
    return [family for family in families.values() if family.samples]


def _samples(report: JobReport) -> Iterator[tuple[str, str, float | None]]:
    for kind in ("answers", "failed", "from_memory", "trusted", "ungraded_audits"):
        yield "tasks", kind, getattr(report, kind)
    for estimate in ("share", "low", "high"):
        yield "trusted_errors", estimate, getattr(report.trusted_errors, estimate, None)
    for kind in ("max_error", "threshold", "audits_needed", "withdrawn"):
        yield "bound", kind, getattr(report.bound, kind, None)
    for model, part in report.models.items():
        yield "model_tasks", model, part.tasks
        yield "model_tokens", model, part.prompt + part.completion
        yield "model_cost", model, part.cost
