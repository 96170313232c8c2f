"""A figure over time, for the pool and for its busiest jobs."""

from collections.abc import Callable

from evomesh.api.status import Progress, Tally
from evomesh_dashboard.charts.look import BASE, TOOLTIP, Options, axis
from evomesh_dashboard.rendering import PALETTE, colour, counted, when

MOST_JOBS = 6


def accuracy_chart(progress: Progress, job: str | None) -> Options | None:
    def accuracy(tally: Tally) -> Options | None:
        if tally.reward is None:
            return None
        return _point(round(100 * tally.reward), "%", tally.sampled, "grade")

    scale = axis("value", {"formatter": "{value}%"}, min=0, max=100)
    return _chart(progress, job, accuracy, scale) if progress.all.sampled else None


def spending_chart(progress: Progress, job: str | None) -> Options | None:
    """In money if the models have prices, and otherwise in tokens."""
    is_priced = progress.all.cost_per_answer is not None
    unit = "for 1,000 answers" if is_priced else "tokens an answer"

    def spending(tally: Tally) -> Options | None:
        if tally.tokens_per_answer is None:
            return None
        cost = float(f"{1000 * (tally.cost_per_answer or 0):.3g}")
        value = cost if is_priced else round(tally.tokens_per_answer)
        return _point(value, f" {unit}", tally.tasks - tally.failed, "answer")

    scale = axis("value", name=unit, nameTextStyle={"align": "left", "color": PALETTE["muted"]})
    return _chart(progress, job, spending, scale) if progress.all.tasks else None


def busiest(progress: Progress) -> list[str]:
    return sorted(progress.jobs, key=lambda name: (-progress.jobs[name].tasks, name))


def _point(value: float, unit: str, sample: int, noun: str) -> Options:
    """Its area grows with its sample, whose size the tooltip gives."""
    words = f"{value:,}{unit}, from {counted(sample, noun)}"
    return {"value": value, "name": words, "symbolSize": min(12, round(3 + sample**0.5))}


def _chart(
    progress: Progress, chosen: str | None, read: Callable[[Tally], Options | None], scale: Options
) -> Options:
    def line(name: str, paint: str, tallies: list[Tally | None], *, leading: bool) -> Options:
        return {
            "type": "line",
            "name": name,
            "color": paint,
            "data": [tally and read(tally) for tally in tallies],
            "connectNulls": True,
            "symbol": "circle",
            "showAllSymbol": True,
            "lineStyle": {"width": 2.6 if leading else 1.3, "opacity": 1 if leading else 0.7},
            "emphasis": {"focus": "series"},
        }

    periods = progress.periods
    jobs = [chosen] if chosen else sorted(busiest(progress)[:MOST_JOBS])
    series = [
        line(name, colour(place), [p.jobs.get(name) for p in periods], leading=len(jobs) == 1)
        for place, name in enumerate(jobs)
    ]
    if len(progress.jobs) > 1:
        overall = line("all jobs", PALETTE["text"], [p.all for p in periods], leading=not chosen)
        series.append(overall)
    names = {"color": PALETTE["muted"], "width": 110, "overflow": "truncate"}
    return BASE | {
        "grid": {"left": 48, "right": 28, "top": 32, "bottom": 60},
        "legend": {
            "type": "scroll",
            "bottom": 0,
            "icon": "circle",
            "itemWidth": 9,
            "textStyle": names,
        },
        "tooltip": TOOLTIP | {"trigger": "item", "formatter": "{a}\n{b}"},
        "xAxis": axis("category", data=[when(period.end) for period in periods], boundaryGap=False),
        "yAxis": scale,
        "series": series,
    }
