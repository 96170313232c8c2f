"""The classifier's two regressions, which give a score for each choice of a part."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evomesh.embeddings.vectors import Array
from evomesh_memory.advisor.cases.parts import LabelPart
from evomesh_memory.advisor.cases.store import Case

SHARPNESS = 2  # the kernel is exp(SHARPNESS * (similarity - 1))


@dataclass(frozen=True)
class Linear:
    """It is fitted to all cases, and so sees traits that cut across subjects, such as tone."""

    weights: Array
    intercepts: Array

    def scores(self, features: Array) -> Array:
        return features @ self.weights + self.intercepts


def fit_linear(features: Array, wanted: Array) -> Linear:
    from evomesh_memory.scientific import Ridge

    ridge = Ridge().fit(features, wanted)
    return Linear(ridge.coef_.reshape(wanted.shape[1], -1).T.copy(), ridge.intercept_)


def kernel_weights(features: Array, theirs: Array, noise: Array) -> Array:
    """Weighs a task's neighbours by kernel ridge regression. `noise` is the ridge of each."""
    from evomesh_memory.scientific import sposv

    gram = np.exp(SHARPNESS * (theirs @ theirs.T - 1)) + np.diag(noise)
    likeness = np.exp(SHARPNESS * (theirs @ features - 1))
    weights: Array = sposv(gram, likeness)[1]  # by Cholesky, as the noise makes it definite
    return weights


def targets(cases: Sequence[Case], part: LabelPart) -> Array:
    """Builds a row for each case, with 1 under each of its labels."""
    columns = {choice: n for n, choice in enumerate(part.choices)}
    table = np.zeros((len(cases), len(columns)), np.float32)
    ones = [
        row * len(columns) + columns[label]
        for row, case in enumerate(cases)
        for label in part.labels(case.values.get(part.path, []))
        if label in columns
    ]
    table.put(ones, 1)
    return table
