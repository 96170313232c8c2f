"""What the figures show, in words, and no more than they show."""

from collections.abc import Sequence

from evomesh.data import Data
from evomesh.stats.intervals import Difference, paired_difference
from evomesh_compare.findings.scores import Score


class ComparisonVerdict(Data):
    pool: str  # the arm that is judged
    helps: bool | None  # None: there was no arm without a pool to judge it by
    headline: str
    findings: tuple[str, ...]
    leads: dict[str, Difference]  # its accuracy, less each other arm's


def judge(scores: Sequence[Score]) -> ComparisonVerdict:
    """Judges the pool.

    It helps if each simpler arm is less accurate, or else dearer and not shown better.
    """
    pool = max(scores, key=_claim_to_be_judged)
    others = [score for score in scores if score is not pool]
    leads = {other.arm: paired_difference(pool.rewards, other.rewards) for other in others}
    simpler = sorted((s for s in others if s.alone and not pool.alone), key=lambda s: -s.accuracy)
    better = [s.arm for s in simpler if leads[s.arm].high < 0]
    level = [s for s in simpler if leads[s.arm].low <= 0]
    unit = "tokens" if any(score.cost is None for score in scores) else "money"
    no_dearer = [s.arm for s in level if _spent(s, unit) <= _spent(pool, unit)]
    if not simpler:
        headline = "No pool was set against a simpler arm, so this does not say whether one helps."
    elif better:
        headline = f"The pool does not help here: {better[0]} is more accurate."
    elif no_dearer:
        headline = (
            f"The pool is not shown to help here: {no_dearer[0]} is within chance of it, "
            f"for no more {unit}."
        )
    elif level:
        headline = (
            f"The pool saves {unit} here, but its accuracy is within chance of {level[0].arm}."
        )
    else:
        headline = "The pool helps here: it is more accurate than every simpler arm that was run."
    return ComparisonVerdict(
        pool=pool.arm,
        helps=not (better or no_dearer) if simpler else None,
        headline=headline,
        findings=tuple(_finding(pool, other, leads[other.arm], unit) for other in others),
        leads=leads,
    )


def _claim_to_be_judged(score: Score) -> tuple[bool, ...]:
    return score.arm.startswith("frozen:"), score.arm == "default", not score.alone


def _spent(score: Score, unit: str) -> float:
    return score.tokens if unit == "tokens" else score.cost or 0


def _finding(pool: Score, other: Score, lead: Difference, unit: str) -> str:
    verb = "ahead of" if lead.low > 0 else "behind" if lead.high < 0 else "within chance of"
    cost = f"{pool.tokens:,.0f} tokens a task against {'free ones' if other.tokens else 'none'}"
    if _spent(other, unit):
        cost = f"{_spent(pool, unit) / _spent(other, unit):.2f} times the {unit}"
    return f"{pool.arm} is {verb} {other.arm}: {lead} points, at {cost}."
