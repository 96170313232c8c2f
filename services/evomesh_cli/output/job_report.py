"""Prints a job's report."""

from evomesh.api.reports import JobReport
from evomesh.savings import money
from evomesh_cli.output.terminal import print_table, say


def print_report(report: JobReport) -> None:
    if report.first and report.last:
        span = f"{report.first:%Y-%m-%d %H:%M} to {report.last:%Y-%m-%d %H:%M} UTC"
        say(f"{report.job}, {span}\n{_figures(report)}")
    else:
        say(f"No result of {report.job} is kept from that time.")
    if report.bound:
        say(report.bound.summary)
    if rows := [
        (
            name,
            *(f"{n:,}" for n in (m.tasks, m.calls, m.prompt + m.completion)),
            _cost(m.cost),
            "" if m.accuracy is None else f"{m.accuracy:.1%} of {m.graded:,}",
        )
        for name, m in report.models.items()
    ]:
        print_table(("model", "tasks", "calls", "tokens", "cost", "accuracy"), rows)


def _figures(report: JobReport) -> str:
    errors = "unknown, since no fair sample of them has been graded"
    if one := report.trusted_errors:
        errors = (
            f"{one.share:.1%}, or {one.wrong:,} of {one.sample:,} fair grades "
            f"(95% interval {one.low:.1%} to {one.high:.1%})"
        )
    return (
        f"Answers: {report.answers:,}, of which {report.from_memory:,} from memory. "
        f"Failed: {report.failed:,}.\n"
        f"Trusted: {report.trusted:,} ({report.trusted_share or 0:.1%}).\n"
        f"Errors among the trusted: {errors}.\n"
        f"Audits that wait for a grade: {report.ungraded_audits:,}.\n"
        f"Tokens: {report.tokens:,}. Cost: {_cost(report.cost)}."
    )


def _cost(cost: float | None) -> str:
    return "no prices" if cost is None else money(cost)
