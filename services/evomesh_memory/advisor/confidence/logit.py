"""A conditional logit model: the chance of each of a task's options, given each one's features.

Its weights start from a prior, and a grade may say only that one option is wrong. scikit-learn's
logistic regression allows neither, nor options that differ from task to task.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import exp

import numpy as np
from numpy.typing import NDArray

Features = dict[str, float]
Prior = Mapping[str, tuple[float, float]]  # a weight's mean and standard deviation
UNLISTED = (0.0, 0.7)  # the prior of a weight that is one of many, as for each model or label


@dataclass(frozen=True)
class Observation:
    options: Sequence[Features]
    possible: Sequence[bool]  # the right option is one of these
    weight: float = 1


@dataclass(frozen=True)
class Logit:
    weights: Mapping[str, float] = field(default_factory=dict)
    observations: int = 0

    def tempered(self, factor: float) -> "Logit":
        return Logit({name: factor * w for name, w in self.weights.items()}, self.observations)

    def chances(self, options: Sequence[Features]) -> list[float]:
        utilities = [
            sum(self.weights.get(name, 0) * value for name, value in option.items())
            for option in options
        ]
        highest = max(utilities)
        odds = [exp(utility - highest) for utility in utilities]
        total = sum(odds)
        return [one / total for one in odds]


def fit_logit(observations: Sequence[Observation], prior: Prior) -> Logit:
    """Finds the likeliest weights, given the prior and the observations."""
    from evomesh_memory.scientific import DictVectorizer, minimize

    weights = {name: mean for name, (mean, _) in prior.items()}
    if not observations:
        return Logit(weights)
    vectorizer = DictVectorizer()
    table = vectorizer.fit_transform([option for one in observations for option in one.options])
    names = vectorizer.feature_names_
    means, spreads = np.array([prior.get(name, UNLISTED) for name in names]).T
    sizes = np.array([len(one.options) for one in observations])
    starts, transposed = np.cumsum(sizes) - sizes, table.T.tocsr()
    possible = np.concatenate([one.possible for one in observations])
    counts = np.array([one.weight for one in observations])

    def loss(shifts: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        utilities = table @ (means + spreads * shifts)
        highest = np.repeat(np.maximum.reduceat(utilities, starts), sizes)
        odds = np.exp(np.maximum(utilities - highest, -500))
        total, right = np.add.reduceat(odds, starts), np.add.reduceat(odds * possible, starts)
        pull = np.repeat(counts / total, sizes) - possible * np.repeat(counts / right, sizes)
        value = counts @ np.log(total / right) + shifts @ shifts / 2
        return value, spreads * (transposed @ (odds * pull)) + shifts

    best = minimize(loss, np.zeros(len(names)), jac=True, method="L-BFGS-B", tol=1e-5)
    fitted = dict(zip(names, (means + spreads * best.x).tolist(), strict=True))
    return Logit(weights | fitted, len(observations))
