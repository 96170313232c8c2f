"""One job's graded cases, held so that the nearest are found quickly."""

from bisect import insort
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

import numpy as np
from numpy.typing import NDArray
from pydantic import JsonValue

from evomesh.answers.compare.fields import FieldPath
from evomesh.answers.compare.tables import cells
from evomesh.answers.parse.mentions import Mentions, unwrapped
from evomesh.answers.parse.numbers import plain_number
from evomesh.answers.spec.checks import FieldCheck
from evomesh.answers.spec.fitting import without_rows
from evomesh.embeddings.vectors import Array
from evomesh.messages.assessment import WHOLE
from evomesh_memory.advisor.cases.features import NGRAM_SIZE, joined, ngrams
from evomesh_memory.advisor.cases.parts import Values
from evomesh_memory.advisor.cases.wording import Wording
from evomesh_memory.advisor.vectors import VectorMatrix, VectorStore

Rows = NDArray[np.intp]

MOST_CELLS = 200  # of a table, from which checks are learned


@dataclass(frozen=True)
class Case:
    id: str | None  # None: a choice's own name
    wording: Wording
    values: Values = field(default_factory=dict)  # the parts whose right values are known
    rejected: Values = field(default_factory=dict)  # values that are known to be wrong
    graded: float = 0  # when. The cases of one file share a time.
    task_id: str = ""
    user: str | None = None
    fair: bool = True  # it would have been graded whether it was right or wrong
    is_loaded: bool = False  # its label came from a file, and nobody has kept or changed it since
    is_doubted: bool = False  # by a new version of its job. It only marks a place, with no values.

    @cached_property
    def columns(self) -> Mapping[FieldPath, list[JsonValue]]:
        """Gives each field's value and each column's cells, but for the empty ones."""
        found = defaultdict[FieldPath, list[JsonValue]](list)
        for part, whole in self.values.items():
            for path, value in islice(cells(whole, part), MOST_CELLS):
                if value not in (None, "") and (column := without_rows(path)):
                    found[column].append(value)
        return dict(found)

    @cached_property
    def quoted(self) -> frozenset[FieldPath]:
        """Gives the columns whose values are words of its text."""
        text = unwrapped(self.wording.text)
        return self._where(lambda value: isinstance(value, str) and unwrapped(value) in text)

    @cached_property
    def stated(self) -> frozenset[FieldPath]:
        """Gives the columns whose values are numbers or dates that its text has in some form."""
        return self._where(Mentions(self.wording.text).states)

    @cached_property
    def decimals(self) -> int | None:
        """Counts those of its answer, if that is one number."""
        answer = self.values.get(WHOLE)
        number = plain_number(answer) if isinstance(answer, str) else None
        return None if number is None else len(f"{number:f}".partition(".")[2].rstrip("0"))

    def _where(self, holds: Callable[[JsonValue], bool]) -> frozenset[FieldPath]:
        return frozenset(path for path, values in self.columns.items() if all(map(holds, values)))

    def has(self, part: FieldPath, value: JsonValue) -> bool:
        return part in self.values and self.values[part] == value

    def lacks_object_of(self, path: FieldPath) -> bool:
        """Tells whether the object around a field is itself one value here, such as null."""
        return any(path[:depth] in self.values for depth in range(1, len(path)))

    def breaks(self, check: FieldCheck) -> bool:
        if check.decimals is not None and WHOLE in self.values:
            return self.decimals is None or self.decimals > check.decimals
        text = Mentions(self.wording.text)
        return any(check.complaint(value, text) for value in self.columns.get(check.path, ()))


class Cases:
    """A job's cases. Rows are only ever added, so a thread can read the earlier ones meanwhile."""

    def __init__(
        self, dimensions: int, store: VectorStore | None = None, *, with_ngrams: bool = True
    ) -> None:
        self.cases: list[Case] = []
        self.dimensions = dimensions
        self._with_ngrams = with_ngrams
        self._vectors = VectorMatrix(store or VectorStore(dimensions))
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
            self.cases[row] = Case(case_id, Wording(""))
            self._in_use[row] = False
            self._in_use[twins[-1:]] = True

    def twin_of(self, wording: Wording) -> Case | None:
        """Gives the graded case in use that has the very same text."""
        rows = self._rows_of_text.get(wording.plain)
        return case if rows and (case := self.cases[rows[-1]]).id else None

    def latest(self, count: int) -> "Cases":
        rows, kept = self.in_use()[-count:], Cases(self.dimensions)
        kept.add([self.cases[row] for row in rows], self._vectors[rows])
        return kept

    def newest(self) -> Iterator[Case]:
        return (self.cases[row] for row in reversed(self._row_of_id.values()))

    def in_use(self) -> Rows:
        return np.flatnonzero(self._in_use)

    def __len__(self) -> int:
        return len(self._row_of_id)

    def vectors(self, rows: Rows) -> Array:
        return self._vectors[rows]

    def ngrams(self, rows: Rows) -> Array:
        return self._ngrams[rows]

    def features(self, rows: Rows) -> Array:
        return joined(self._vectors[rows], self._ngrams[rows])

    def nearest(self, vector: Array, count: int, but: int | None = None) -> tuple[Rows, Array]:
        """Gives rows and their cosines, the nearest first."""
        rows = self.in_use()
        return self._vectors.nearest(vector, rows if but is None else rows[rows != but], count)
