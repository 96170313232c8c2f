"""One job's graded cases, held so that the nearest are found quickly."""

from bisect import insort
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from evomesh.answers.spec.labels import Labels
from evomesh.embeddings.vectors import Array
from evomesh_memory.advisor.learners.classifier.features import NGRAM_SIZE, joined, ngrams
from evomesh_memory.advisor.learners.classifier.wording import Wording
from evomesh_memory.advisor.vectors import VectorMatrix

Rows = NDArray[np.intp]


@dataclass(frozen=True)
class Case:
    id: str | None  # None: a choice's own name
    wording: Wording
    labels: Labels | None  # None: the right answer is not known
    rejected: Labels | None = None  # an answer that is known to be wrong
    graded: float = 0  # when. The cases of one file share a time.
    task_id: str = ""
    user: str | None = None


class Cases:
    """A job's cases. Rows are only ever added, so a thread can read the earlier ones meanwhile."""

    def __init__(self, dimensions: int, *, with_ngrams: bool = True) -> None:
        self.cases: list[Case] = []
        self.dimensions = dimensions
        self._with_ngrams = with_ngrams
        self._vectors = VectorMatrix(dimensions)
        self._ngrams = np.zeros((0, NGRAM_SIZE * with_ngrams), np.float32)
        self._in_use = np.zeros(0, bool)
        self._row_of_id: dict[str, int] = {}
        self._rows_of_text: dict[str, list[int]] = {}

    def add(self, cases: Sequence[Case], vectors: Array) -> None:
        """Adds cases. Of those with one text, only the last graded is in use."""
        start, end = len(self.cases), len(self.cases) + len(cases)
        if end > len(self._in_use):
            self._ngrams, self._in_use = (
                np.pad(one, [(0, end + end // 4 - len(one))] + [(0, 0)] * (one.ndim - 1))
                for one in (self._ngrams, self._in_use)
            )
        if self._with_ngrams and cases:
            self._ngrams[start:end] = ngrams([case.wording.plain for case in cases])
        for row, case in enumerate(cases, start):
            self._vectors.put(row, vectors[row - start])
            self.cases.append(case)
            if case.id is not None:
                self.remove(case.id)
                self._row_of_id[case.id] = row
            twins = self._rows_of_text.setdefault(case.wording.plain, [])
            self._in_use[twins[-1:]] = False
            insort(twins, row, key=lambda twin: self.cases[twin].graded)
            self._in_use[twins[-1]] = True

    def remove(self, case_id: str) -> None:
        if (row := self._row_of_id.pop(case_id, None)) is not None:
            text = self.cases[row].wording.plain
            twins = self._rows_of_text[text]
            twins.remove(row)
            if not twins:
                del self._rows_of_text[text]
            self.cases[row] = Case(case_id, Wording(""), None)
            self._in_use[row] = False
            self._in_use[twins[-1:]] = True

    def latest(self, count: int) -> "Cases":
        rows, kept = self.in_use()[-count:], Cases(self.dimensions)
        kept.add([self.cases[row] for row in rows], self._vectors.rows[rows])
        return kept

    def in_use(self) -> Rows:
        return np.flatnonzero(self._in_use)

    def __len__(self) -> int:
        return len(self._row_of_id)

    def vectors(self, rows: Rows) -> Array:
        return self._vectors.rows[rows]

    def features(self, rows: Rows) -> Array:
        return joined(self._vectors.rows[rows], self._ngrams[rows])

    def nearest(self, vector: Array, count: int, but: int | None = None) -> tuple[Rows, Array]:
        """Gives rows and their cosines, the nearest first."""
        rows = self.in_use()
        return self._vectors.nearest(vector, rows if but is None else rows[rows != but], count)
