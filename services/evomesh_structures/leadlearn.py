"""LeadLearn's rules: what the bank says of each structure."""

import math
from collections.abc import Sequence
from statistics import fmean

from evomesh.config.method import LeadLearnSettings
from evomesh.records import StructureTry

# The niche's mean reward counts as this many tries of each structure, so luck moves a score little.
PRIOR_WEIGHT = 6


def score_structures(
    names: Sequence[str], records: Sequence[StructureTry], rules: LeadLearnSettings
) -> dict[str, float]:
    """Mean reward, plus a bonus for being little tried, less a charge for each doubling of cost."""
    tries = {name: [p for p in records if p.structure == name] for name in names}
    costs = {name: max(1, fmean(p.tokens for p in tries[name])) for name in names if tries[name]}
    if not costs:
        return dict.fromkeys(names, 0)
    usual, cheapest = fmean(p.reward for p in records), min(costs.values())

    def score(name: str) -> float:
        count = len(tries[name])
        reward = (sum(p.reward for p in tries[name]) + PRIOR_WEIGHT * usual) / (
            count + PRIOR_WEIGHT
        )
        bonus = rules.exploration * math.sqrt(math.log(1 + len(records)) / (1 + count))
        # Only independent answers give each member its own credit, and show up a faulty one.
        bonus += rules.voting_bonus * (name == "voting")
        return reward + bonus - rules.cost_weight * math.log2(costs.get(name, cheapest) / cheapest)

    return {name: score(name) for name in names}


def shortlist(scores: dict[str, float], margin: float) -> list[str]:
    """Best first, and only close ones, since a small model mostly picks what is listed first."""
    ranked = sorted(scores, key=scores.__getitem__, reverse=True)
    return [name for name in ranked if scores[name] >= scores[ranked[0]] - margin]
