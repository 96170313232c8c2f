"""The report: one HTML file that runs no script and loads nothing."""

from evomesh.pages import html_templates
from evomesh_compare.findings.charts import Axis, place_dots, rolling_mean, round_ticks, window_for
from evomesh_compare.findings.figures import Comparison
from evomesh_compare.findings.table import KEY, main_table, niche_table


def render_report(comparison: Comparison) -> str:
    templates = html_templates("evomesh_compare")
    return templates.get_template("report.html.jinja").render(
        comparison=comparison,
        table=main_table(comparison),
        key=KEY,
        niches=niche_table(comparison),
        scatter=_scatter(comparison),
        curves=_curves(comparison),
        window=window_for(comparison.tasks),
    )


def _scatter(comparison: Comparison) -> dict[str, object]:
    scores = comparison.scores
    accuracies = [score.accuracy for score in scores]
    low, high = max(0, min(accuracies) - 0.03), min(1, max(accuracies) + 0.03)
    x = Axis(round_ticks(0, max(score.tokens for score in scores), 6, 1), 56, 820)
    y = Axis(round_ticks(low, high, 6, 0.01), 310, 16)
    dots = place_dots(scores, x, y)
    return {"x": x, "y": y, "dots": dots, "height": max(356, *(d.label_y + 12 for d in dots))}


def _curves(comparison: Comparison) -> dict[str, object]:
    scores = comparison.scores
    accuracy = {s.arm: rolling_mean([course.rewards for course in s.courses]) for s in scores}
    tokens = {s.arm: rolling_mean([course.tokens for course in s.courses]) for s in scores}
    most = max(value for curve in tokens.values() for _, value in curve)
    return {
        "x": Axis(round_ticks(0, comparison.tasks, 5, 1), 44, 284),
        "accuracy": (accuracy, Axis([0, 0.25, 0.5, 0.75, 1], 140, 10)),
        "tokens": (tokens, Axis(round_ticks(0, most, 4, 1), 140, 10)),
    }
