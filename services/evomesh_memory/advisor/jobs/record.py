"""All that memory knows of one job: its classifier, its evidence and its confidence."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from random import Random

import numpy as np

from evomesh.embeddings.vectors import Array, unpack
from evomesh.messages.assessment import Guess
from evomesh.records import Vector
from evomesh_memory.advisor.confidence.calibration import Calibration, GradedAnswer, calibrate
from evomesh_memory.advisor.confidence.verdict import rank
from evomesh_memory.advisor.learners.classifier.cases import Case, Rows
from evomesh_memory.advisor.learners.classifier.doubts import AddedLesson, find_doubt
from evomesh_memory.advisor.learners.classifier.guess import Neighbourhood
from evomesh_memory.advisor.learners.classifier.model import Classifier, Fit, Job
from evomesh_memory.advisor.learners.classifier.wording import Wording
from evomesh_memory.advisor.learners.fields.extraction import Extraction
from evomesh_memory.advisor.learners.fields.model import FieldModel

WINDOW = 1500  # of the latest evidence
HELD_OUT = 1500  # the most cases that a cross-validation asks about
GROWTH = 0.1  # so that all the refits cost about as much as ten of the last
LEAST_CHANGES = 3
OUTGROWN = 3  # a guess says little of a classifier with this many times the cases


@dataclass(frozen=True)
class GradedCase:
    id: str
    evidence: GradedAnswer
    case: Case | None = None  # None: its text is not to be learned from
    vector: Array | None = None
    extraction: Extraction | None = None


@dataclass(frozen=True)
class Refit:
    fit: Fit
    calibration: Calibration
    validated: dict[str, GradedAnswer]
    adopt_fields: Callable[[], None]


class JobModel:
    """A job's model, for one thread at a time. Another may run what `plan_refit` gives."""

    def __init__(self, job: Job, names: Array, embedder: str = "") -> None:
        self.classifier, self.calibration = Classifier(job, names), calibrate([])
        self.fields = FieldModel(tags=job.tags)
        self.changes = 0  # since the last refit
        self._embedder = embedder
        self._rules = Wording(" ".join((job.instruction, *job.choices)))
        self._evidence: dict[str, GradedAnswer] = {}
        self._unguessed: dict[str, GradedAnswer] = {}  # whose guesses cross-validation must make
        self._validated: dict[str, GradedAnswer] = {}
        self._reaches: dict[str, float] = {}
        self._fitted = self._unvalidated = 0

    def put(self, graded: Sequence[GradedCase]) -> None:
        """Adds cases, or replaces them. The next guess goes by them."""
        known = len(self.classifier.cases)
        for n, one in enumerate(graded):
            self.classifier.ungraded.remove(one.id)
            self._drop(one.id)
            if one.extraction:
                self.fields.put(one.id, one.extraction)
            guess = one.evidence.guess
            is_current = bool(guess and guess.candidates and OUTGROWN * guess.known >= known + n)
            if one.case and one.evidence.truth and self.classifier.job.choices and not is_current:
                self._unguessed[one.id] = one.evidence
                self._unvalidated += 1
            if guess and not (guess.candidates and one.id in self._unguessed):
                self._evidence[one.id] = one.evidence
        if usable := [(one.case, one.vector) for one in graded if one.case]:
            self.classifier.cases.add([c for c, _ in usable], np.array([v for _, v in usable]))
        self.changes += len(graded)

    def remove(self, case_id: str) -> None:
        """Drops all that a grade may have taught, down to the ungraded answers that it swayed."""
        self._drop(case_id)
        self.classifier.unlearn()
        self.fields.remove(case_id)
        self._fitted, self.changes = 0, self.changes + LEAST_CHANGES

    @property
    def is_stale(self) -> bool:
        return self.changes >= max(LEAST_CHANGES, GROWTH * self._fitted)

    def plan_refit(self) -> Callable[[], Refit]:
        rows = self.classifier.cases.in_use()
        by_time = sorted(self._evidence.items(), key=lambda pair: pair[1].time)
        self._evidence = dict(by_time[-2 * WINDOW :])  # with some to spare for a rollback
        latest = list(self._evidence.values())
        known: dict[str, GradedAnswer] | None = dict(self._validated)
        if self._unvalidated > 2 * GROWTH * len(self._unguessed):
            known, self._unvalidated = None, 0
        unguessed, refit_fields = dict(self._unguessed), self.fields.plan_refit()
        self._fitted, self.changes = max(len(rows), len(latest)), 0

        def refit() -> Refit:
            validated = self._validate(rows, unguessed) if known is None else known
            evidence = sorted([*validated.values(), *latest], key=lambda e: e.time)
            calibration = calibrate(evidence[-WINDOW:])
            return Refit(self.classifier.fit(rows), calibration, validated, refit_fields())

        return refit

    def adopt(self, refit: Refit) -> None:
        self.classifier.fitted, self.calibration = refit.fit, refit.calibration
        self._validated = {k: v for k, v in refit.validated.items() if k in self._unguessed}
        self._reaches.clear()
        refit.adopt_fields()

    def vector_of(self, vector: Vector | None) -> Array | None:
        """Unpacks a vector, or gives None if it cannot be compared with the cases'."""
        values = unpack(vector) if vector and vector.model == self._embedder else None
        return (
            values
            if values is not None and len(values) == self.classifier.cases.dimensions
            else None
        )

    def reach(self, lesson: str, vector: Array) -> float:
        """Gives the cosine of the graded case that is nearest to a lesson."""
        if lesson not in self._reaches:
            cases = self.classifier.cases
            near = zip(*cases.nearest(vector, len(self.classifier.job.choices) + 1), strict=True)
            self._reaches[lesson] = next((float(c) for row, c in near if cases.cases[row].id), 0)
        return self._reaches[lesson]

    def guess(
        self, text: str, vector: Array, lessons: Sequence[AddedLesson] = ()
    ) -> tuple[Guess, Neighbourhood]:
        """Gives memory's candidates, with any doubt about the likeliest."""
        task, classifier = Wording(text), self.classifier
        guess, near = classifier.guess(task, vector)
        doubt = find_doubt(
            task,
            rank(guess, self.calibration)[0][0],
            near,
            rules=self._rules,
            lessons=lessons,
            latin_only=classifier.job.latin_only,
            unlike_below=classifier.fitted.subject.unlike_below,
        )
        return guess.replace(doubt=doubt), near

    def _drop(self, case_id: str) -> None:
        self.classifier.cases.remove(case_id)
        self._evidence.pop(case_id, None)
        self._unguessed.pop(case_id, None)
        self._unvalidated += self._validated.pop(case_id, None) is not None

    def _validate(self, rows: Rows, unguessed: dict[str, GradedAnswer]) -> dict[str, GradedAnswer]:
        cases = self.classifier.cases.cases
        ids = {int(row): str(cases[row].id) for row in rows if cases[row].id in unguessed}
        asked = np.array(Random(0).sample(list(ids), min(HELD_OUT, len(ids))))
        guesses = self.classifier.cross_validate(rows, asked)
        return {ids[row]: replace(unguessed[ids[row]], guess=one) for row, one in guesses.items()}
