"""How near a job's cases lie to each other, and so how far a task may lie from them."""

from dataclasses import dataclass

import numpy as np

from evomesh_memory.advisor.cases.store import Cases, Rows

SAMPLE = 300
ROWS_AT_ONCE = 5000
UNUSUAL = 0.02  # the share of a job's own tasks that count as unlike its cases
FOREIGN = 0.75  # of the usual cosine


@dataclass(frozen=True)
class CosineLimits:
    """Limits on the cosine of a task's nearest case."""

    unlike_below: float = -1  # memory stands down
    foreign_below: float = -1  # the answer is also flagged for review


def measure_subject(cases: Cases, rows: Rows) -> CosineLimits:
    if len(rows) < 2:
        return CosineLimits()
    sample = np.random.default_rng(0).permutation(rows)[:SAMPLE]
    asked = cases.vectors(sample)
    nearest = np.full(len(sample), -1.0)
    for part in np.array_split(rows, len(rows) // ROWS_AT_ONCE + 1):
        cosines = np.where(sample[:, None] == part, -1, asked @ cases.vectors(part).T)
        nearest = np.maximum(nearest, cosines.max(axis=1))
    low, usual = np.quantile(nearest, [UNUSUAL, 0.5]).tolist()
    return CosineLimits(low, min(low, FOREIGN * usual))
