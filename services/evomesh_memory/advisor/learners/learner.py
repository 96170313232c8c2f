"""What every learner does."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar, Self

import numpy as np

from evomesh.messages.assessment import Proposal
from evomesh_memory.advisor.cases.casebook import Casebook, JobSpec, Query
from evomesh_memory.advisor.cases.store import Rows

FOLDS = 4


class Learner(ABC):
    """Proposes values for an answer's parts, with no model call.

    It is an immutable value that can be pickled. It need not know how good it is: the calibrator
    weighs its candidates' signals by their record.
    """

    name: ClassVar[str]
    # Each signal's weight until grades say better, as a mean and a standard deviation.
    prior: ClassVar[Mapping[str, tuple[float, float]]] = {}
    # Until models have been graded: its chance, the share of its mistakes that asking a model then
    # repairs, and how many mistakes that belief weighs.
    repairs: ClassVar[Sequence[tuple[float, float, float]]] = ((0.5, 0.5, 1), (0.9, 0.5, 1))

    @abstractmethod
    def applies(self, job: JobSpec) -> bool: ...

    @abstractmethod
    def fit(self, book: Casebook, rows: Rows) -> Self:
        """Gives a learner that is fitted to these cases. It runs in a thread of its own."""

    @abstractmethod
    def propose(self, book: Casebook, task: Query) -> list[Proposal]:
        """Gives candidates for each part that it can speak for. It may not be fitted yet."""

    def cross_validate(self, book: Casebook, rows: Rows, asked: Rows) -> dict[int, list[Proposal]]:
        """Gives what it would propose for each asked row, had it not seen that row."""
        found = {}
        for fold in filter(len, np.array_split(asked, FOLDS)):
            without = self.fit(book, np.setdiff1d(rows, fold))
            for row, vector in zip(fold.tolist(), book.cases.vectors(fold), strict=True):
                task = book.query(book.cases.cases[row].wording.text, vector, but=row)
                found[row] = without.propose(book, task)
        return found
