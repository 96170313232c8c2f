"""The tables that the terminal and the report both show. The first row holds the headings."""

from evomesh_compare.figures import Comparison

Table = list[list[str]]
MOST_NICHES = 8
KEY = (
    "Late is over the last third. Tokens are for one task, learning included. "
    "Brackets hold a paired 95% interval."
)


def main_table(comparison: Comparison) -> Table:
    gain = f"points over {comparison.baseline}"
    headings = ["arm", "accuracy", gain, "late accuracy", "tokens", "late tokens", "time"]
    return [headings] + [
        [
            score.arm,
            f"{score.accuracy:.1%}",
            str(comparison.gains.get(score.arm, "")),
            f"{score.late_accuracy:.1%}",
            f"{score.tokens:,.0f}",
            f"{score.late_tokens:,.0f}",
            f"{score.seconds:,.0f} s",
        ]
        for score in comparison.scores
    ]


def niche_table(comparison: Comparison) -> Table:
    """Empty unless the tasks name a few niches. The JSON holds them however many there are."""
    niches = list(comparison.scores[0].by_niche)
    if not 1 < len(niches) <= MOST_NICHES:
        return []
    return [["arm", *niches]] + [
        [score.arm, *(f"{score.by_niche[niche]:.1%}" for niche in niches)]
        for score in comparison.scores
    ]


def as_text(table: Table) -> str:
    """Never folded to the terminal's width, which would tear the intervals apart."""
    first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
    return "\n".join(
        "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in table
    )
