"""A ridge classifier over a job's cases. It sees traits that cut across subjects, such as tone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import Ridge

from evomesh.embeddings.vectors import Array
from evomesh_memory.advisor.learners.classifier.cases import Case, Cases, Rows

MOST_ROWS = 20_000  # more would add nothing to so few weights


@dataclass(frozen=True)
class Linear:
    weights: Array
    intercepts: Array

    def scores(self, features: Array) -> Array:
        return features @ self.weights + self.intercepts


def targets(cases: Sequence[Case], columns: dict[str, int]) -> Array:
    """Builds a row for each case, with 1 under each of its labels."""
    table = np.zeros((len(cases), len(columns)), np.float32)
    for row, case in enumerate(cases):
        for label in case.labels or ():
            if label in columns:
                table[row, columns[label]] = 1
    return table


def fit_linear(cases: Cases, rows: Rows, columns: dict[str, int]) -> Linear:
    if len(rows) > MOST_ROWS:
        rows = np.random.default_rng(0).choice(rows, MOST_ROWS, replace=False)
    wanted = targets([cases.cases[row] for row in rows], columns)
    ridge = Ridge(copy_X=False).fit(cases.features(rows), wanted)
    return Linear(ridge.coef_.reshape(len(columns), -1).T.copy(), ridge.intercept_)
