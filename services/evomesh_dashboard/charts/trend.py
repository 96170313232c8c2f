"""A figure over time, for the pool and for its busiest niches."""

from collections.abc import Callable

from evomesh.api.status import Progress, Tally
from evomesh_dashboard.charts.look import BASE, TOOLTIP, Options, axis
from evomesh_dashboard.rendering import PALETTE, colour, when

MOST_NICHES = 6


def accuracy_chart(progress: Progress, niche: str | None) -> Options | None:
    def accuracy(tally: Tally) -> float | None:
        return None if tally.reward is None else round(100 * tally.reward)

    scale = axis("value", {"formatter": "{value}%"}, min=0, max=100)
    return _chart(progress, niche, accuracy, scale) if progress.all.sampled else None


def tokens_chart(progress: Progress, niche: str | None) -> Options | None:
    def tokens(tally: Tally) -> float | None:
        return tally.tokens_per_answer and round(tally.tokens_per_answer)

    return _chart(progress, niche, tokens, axis("value")) if progress.all.tasks else None


def busiest(progress: Progress) -> list[str]:
    return sorted(progress.niches, key=lambda name: (-progress.niches[name].tasks, name))


def _chart(
    progress: Progress, chosen: str | None, read: Callable[[Tally], float | None], scale: Options
) -> Options:
    def line(name: str, paint: str, tallies: list[Tally | None], *, leading: bool) -> Options:
        return {
            "type": "line",
            "name": name,
            "color": paint,
            "data": [tally and read(tally) for tally in tallies],
            "connectNulls": True,
            "symbol": "circle",
            "symbolSize": 6 if leading else 3,
            "lineStyle": {"width": 2.6 if leading else 1.3, "opacity": 1 if leading else 0.7},
            "emphasis": {"focus": "series"},
        }

    periods = progress.periods
    niches = [chosen] if chosen else sorted(busiest(progress)[:MOST_NICHES])
    series = [
        line(name, colour(place), [p.niches.get(name) for p in periods], leading=len(niches) == 1)
        for place, name in enumerate(niches)
    ]
    if len(progress.niches) > 1:
        overall = line("all niches", PALETTE["text"], [p.all for p in periods], leading=not chosen)
        series.append(overall)
    names = {"color": PALETTE["muted"], "width": 110, "overflow": "truncate"}
    return BASE | {
        "grid": {"left": 48, "right": 28, "top": 12, "bottom": 60},
        "legend": {
            "type": "scroll",
            "bottom": 0,
            "icon": "circle",
            "itemWidth": 9,
            "textStyle": names,
        },
        "tooltip": TOOLTIP | {"trigger": "axis"},
        "xAxis": axis("category", data=[when(period.end) for period in periods], boundaryGap=False),
        "yAxis": scale,
        "series": series,
    }
