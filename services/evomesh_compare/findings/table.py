"""The tables that the terminal and the report both show. The first row holds the headings."""

from evomesh.savings import money
from evomesh_compare.findings.figures import Comparison
from evomesh_compare.findings.scores import Score

Table = list[list[str]]
MOST_NICHES = 8
KEY = (
    "Late is over the last third. Tokens are for one task and cost for a thousand, learning "
    "included. Trusted answers need no review. Brackets hold a paired 95% interval."
)


def main_table(comparison: Comparison) -> Table:
    """Builds the table of arms, less any column with no figures, such as cost without prices."""
    rows = [_cells(score, comparison) for score in comparison.scores]
    headings = [heading for heading in rows[0] if any(row[heading] for row in rows)]
    return [headings, *([row[heading] for heading in headings] for row in rows)]


def _cells(score: Score, comparison: Comparison) -> dict[str, str]:
    trust = score.trust
    right = trust.trusted_accuracy if trust else None
    return {
        "arm": score.arm,
        "accuracy": f"{score.accuracy:.1%}",
        f"points over {comparison.baseline}": str(comparison.gains.get(score.arm, "")),
        "late accuracy": f"{score.late_accuracy:.1%}",
        "tokens": f"{score.tokens:,.0f}",
        "late tokens": f"{score.late_tokens:,.0f}",
        "cost": "" if score.cost is None else money(1000 * score.cost),
        "trusted": f"{trust.trusted:.0%}" if trust else "",
        "of those right": "" if right is None else f"{right:.1%}",
        "calibration error": f"{trust.calibration_error:.3f}" if trust else "",
        "time": f"{score.seconds:,.0f} s",
    }


def niche_table(comparison: Comparison) -> Table:
    """Builds the table of niches, if the tasks name only a few. The JSON holds any number."""
    niches = list(comparison.scores[0].by_niche)
    if not 1 < len(niches) <= MOST_NICHES:
        return []
    return [["arm", *niches]] + [
        [score.arm, *(f"{score.by_niche[niche]:.1%}" for niche in niches)]
        for score in comparison.scores
    ]


def as_text(table: Table) -> str:
    """Aligns a table. It is not folded to the terminal's width, which would tear intervals."""
    first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
    return "\n".join(
        "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in table
    )
