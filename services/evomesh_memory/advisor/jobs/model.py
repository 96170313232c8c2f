"""All that memory knows of one job: its cases, its learners, and how far they can be trusted."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from random import Random

import numpy as np
from pydantic import JsonValue

from evomesh.answers.compare.fields import FieldPath
from evomesh.answers.spec.checks import FieldCheck
from evomesh.answers.spec.schemas import declared_fields
from evomesh.embeddings.vectors import Array, unpack
from evomesh.messages.assessment import WHOLE, Guess, Proposal
from evomesh.records import Vector
from evomesh_memory.advisor.cases.casebook import Casebook, JobSpec, Query
from evomesh_memory.advisor.cases.parts import label_parts
from evomesh_memory.advisor.cases.store import Case, Cases, Rows
from evomesh_memory.advisor.cases.subject import Subject, measure_subject
from evomesh_memory.advisor.cases.suspects import Suspects, find_suspects
from evomesh_memory.advisor.confidence.calibration import (
    LEAST_EVIDENCE,
    Calibration,
    GradedAnswer,
    calibrate,
)
from evomesh_memory.advisor.confidence.checks import CHECKED, learn_checks
from evomesh_memory.advisor.confidence.decision import BINDING, is_proven, is_sure, opinion_on, rank
from evomesh_memory.advisor.confidence.doubts import AddedLesson, find_doubt
from evomesh_memory.advisor.confidence.opinions import Opinions
from evomesh_memory.advisor.confidence.signals import TeamAnswer
from evomesh_memory.advisor.learners.classifier import labels_of_sentence
from evomesh_memory.advisor.learners.learner import Learner
from evomesh_memory.advisor.learners.registry import learners_for
from evomesh_memory.advisor.vectors import VectorStore

WINDOW = 1500  # of the latest evidence, and the most cases that a cross-validation asks about
GROWTH = 0.1  # so that all the refits cost about as much as ten of the last
LEAST_CHANGES = 3
OUTGROWN = 3  # a guess says little of learners with this many times the cases
QUICK_CHARACTERS = 20_000  # of all cases, up to which a task may wait for a fit
QUICK_CASES = 200

HeldOut = Mapping[str, Sequence[Proposal]]  # by case: what a learner that had not seen it proposed


@dataclass(frozen=True)
class GradedCase:
    id: str
    evidence: GradedAnswer
    case: Case | None = None  # None: its text is not to be learned from
    vector: Array | None = None


@dataclass(frozen=True)
class Refit:
    """All that a refit gives. It can be pickled, and holds words of the job's cases."""

    learners: tuple[Learner, ...]
    calibration: Calibration
    held_out: Mapping[str, HeldOut] = field(default_factory=dict)  # by learner
    subject: Subject = field(default_factory=Subject)
    checks: tuple[FieldCheck, ...] = ()
    parts: frozenset[FieldPath] = frozenset()  # all that the cases' answers have
    suspects: Suspects = field(default_factory=Suspects)


class JobModel:
    """A job's model, for one thread at a time. Another may run what `plan_refit` gives."""

    def __init__(
        self, job: JobSpec, names: Array, embedder: str = "", store: VectorStore | None = None
    ) -> None:
        """With the `store` of its niche, it needs no copy of the cases' vectors."""
        self.book, learners = Casebook(job, names, store), learners_for(job)
        self.fitted = Refit(learners, calibrate([], learners))
        self.changes = 0  # since the last refit
        self.opinions = Opinions()
        self._embedder = embedder
        self._fields = declared_fields(job.form.json_schema)
        self._evidence: dict[str, GradedAnswer] = {}
        self._news: list[Case] = []  # since the last refit was planned
        self._has_lost_cases = False  # since then
        self._reaches: dict[str, float] = {}
        self._size = 0  # at the last refit
        self._answers = 0  # the models' fairly graded answers with fields, since then

    @property
    def calibration(self) -> Calibration:
        return replace(self.fitted.calibration, opinions=self.opinions)

    def put(self, graded: Sequence[GradedCase]) -> None:
        """Adds cases, or replaces them. The next guess goes by them."""
        for one in graded:
            self.book.ungraded.remove(one.id)
            self._drop(one.id)
            guess = one.evidence.guess
            self._answers += bool(
                self._fields and guess and one.evidence.team and one.evidence.fair
            )
            if one.case and guess and OUTGROWN * guess.known < len(self.book.cases) + len(graded):
                self._evidence[one.id] = replace(one.evidence, guess=guess.replace(proposals=()))
            elif one.case or guess:
                self._evidence[one.id] = one.evidence
        if cases := [one.case for one in graded if one.case]:
            self.book.cases.add(cases, np.array([one.vector for one in graded if one.case]))
            self._news += cases
            self._recheck(cases)
        self.changes += len(graded)

    def remove(self, case_id: str) -> None:
        """Drops all that a grade may have taught, down to the ungraded answers that it swayed."""
        self._drop(case_id)
        self._unlearn()
        self.opinions = Opinions()
        if self.book.ungraded.cases:
            self.book.ungraded = Cases(self.book.cases.dimensions)
        self._size, self.changes, self._has_lost_cases = 0, self.changes + LEAST_CHANGES, True

    def outdate(self, learner: str) -> None:
        """Has the next refit, which is due now, ask this learner about every case again."""
        self.fitted = replace(self.fitted, held_out={**self.fitted.held_out, learner: {}})
        self._size, self.changes = 0, self.changes + LEAST_CHANGES

    @property
    def is_stale(self) -> bool:
        """However many examples are loaded, the models' young record soon counts."""
        known = self.fitted.calibration.fair_answers
        has_answers = self._answers >= max(LEAST_CHANGES, LEAST_EVIDENCE - known, known / 4)
        return has_answers or self.changes >= max(LEAST_CHANGES, GROWTH * self._size)

    @property
    def is_quick_to_fit(self) -> bool:
        cases = self.book.cases.cases
        return len(cases) <= QUICK_CASES and not (
            self._fields and sum(len(case.wording.text) for case in cases) > QUICK_CHARACTERS
        )

    def plan_refit(self) -> Callable[[], Refit]:
        rows, before = self.book.cases.in_use(), self.fitted
        by_time = sorted(self._evidence.items(), key=lambda pair: pair[1].time)
        self._size, self.changes = max(len(rows), min(len(by_time), 2 * WINDOW)), 0
        self._news, self._has_lost_cases, self._answers = [], False, 0
        # With some to spare for a rollback.
        self._evidence = dict(_latest(by_time, 2 * WINDOW))
        latest = dict(_latest(by_time, WINDOW))
        return lambda: _refit(self.book, rows, latest, before)

    def adopt(self, refit: Refit) -> None:
        self.fitted, self.book.checks, self.book.suspects = refit, refit.checks, refit.suspects
        if self._has_lost_cases:
            self._unlearn()
        self._recheck(self._news)
        self._reaches.clear()

    def resume(self, refit: Refit, news: Collection[str]) -> None:
        """Takes up an earlier fit in place of a refit. It has seen all cases but the `news`."""
        unseen = [case for case in self._news if case.id in news]
        self.plan_refit()
        self._news, self.changes = unseen, len(news)
        self.adopt(refit)

    def vector_of(self, vector: Vector | None) -> Array | None:
        """Unpacks a vector, or gives None if it cannot be compared with the cases'."""
        values = unpack(vector) if vector and vector.model == self._embedder else None
        return values if values is not None and len(values) == self.book.cases.dimensions else None

    def reach(self, lesson: str, vector: Array) -> float:
        """Gives the cosine of the graded case that is nearest to a lesson."""
        if lesson not in self._reaches:
            cases = self.book.cases
            near = zip(*cases.nearest(vector, len(self.book.job.label_texts) + 1), strict=True)
            self._reaches[lesson] = next((float(c) for row, c in near if cases.cases[row].id), 0)
        return self._reaches[lesson]

    def locate(self, task: Query) -> Guess:
        """Says only how near the nearest case is."""
        nearest = float(task.cosines.max(initial=0))
        is_foreign = nearest < self.fitted.subject.foreign_below
        return Guess(known=len(self.book.cases), nearest=round(nearest, 3), is_foreign=is_foreign)

    def guess(self, task: Query, lessons: Sequence[AddedLesson] = ()) -> Guess:
        """Gives the learners' candidates for each part, with any doubt about the likeliest."""
        book, fitted = self.book, self.fitted
        found = tuple(one for learner in fitted.learners for one in learner.propose(book, task))
        guess = self.locate(task).replace(proposals=found)
        named = {key for part in guess.parts for key in part}
        has_all_fields = bool(found) and self._fields <= named and fitted.parts <= {*guess.parts}

        def doubted(one: Proposal) -> Proposal:
            part, subject = one.part, fitted.subject
            best = rank(guess, part, fitted.calibration)[0][0]
            thin = subject.thin[part].of(task, one.shortlist) if part in subject.thin else ()
            thin = tuple(choice for choice in thin if not self.opinions.is_shown(part, choice))
            doubt = one.doubt or find_doubt(book, task, part, best, lessons, subject, thin)
            if doubt in ("thin", "amount") and is_proven(guess, part, fitted.calibration):
                return one  # these are a classifier's limits, and a program reckons
            return one.replace(doubt=doubt, hints=thin)

        is_complete = WHOLE in guess.parts or has_all_fields
        return guess.replace(proposals=tuple(map(doubted, found)), is_complete=is_complete)

    def with_sentences(self, guess: Guess, sentences: Mapping[str, Array]) -> Guess:
        """Doubts each part for which one of the text's sentences surely has another label."""
        book, mixed = self.book, defaultdict[FieldPath, list[JsonValue]](list)
        best = {
            part: rank(guess, part, self.calibration)[0][0] for part in guess.parts if sentences
        }
        for text, vector in sentences.items() if best else ():
            for part, label in labels_of_sentence(book, book.query(text, vector)).items():
                is_open = part in best and guess.doubt_of(part) not in BINDING
                if is_open and label not in book.job.labels[part].labels(best[part]):
                    mixed[part] += [label] if book.job.labels[part].several else []
        return guess.doubting(mixed, "mixed") if mixed else guess

    def answers_alone(self, guess: Guess, thrift: float) -> bool:
        """Some of its sure labels get a second opinion, which keeps the models' record."""
        sure = is_sure(guess, self.calibration, thrift)
        return sure and not (self.book.job.labels and self.opinions.wants_another())

    def hear(self, guess: Guess, team: TeamAnswer) -> None:
        """Adds a team's labels to the models' record."""
        for part in guess.parts:
            if opinion := opinion_on(guess, part, team, self.calibration):
                self.opinions.hear(opinion)

    def _drop(self, case_id: str) -> None:
        self.book.cases.remove(case_id)
        self._evidence.pop(case_id, None)

    def _unlearn(self) -> None:
        """Drops the fitted learners, since they may hold the words of a case that has gone."""
        self.fitted = replace(self.fitted, learners=learners_for(self.book.job), held_out={})

    def _recheck(self, news: Iterable[Case]) -> None:
        if any(case.breaks(check) for case in news for check in self.book.checks):
            self.book.checks = learn_checks(self.book.graded(self.book.cases.in_use()))


def _latest(by_time: list[tuple[str, GradedAnswer]], count: int) -> list[tuple[str, GradedAnswer]]:
    """Gives the latest evidence. Of a file's rows, which share a time, it draws at random."""
    shuffled = Random(0).sample(by_time, len(by_time)) if len(by_time) > count else by_time
    return sorted(shuffled, key=lambda pair: pair[1].time)[-count:]


def _refit(book: Casebook, rows: Rows, latest: Mapping[str, GradedAnswer], before: Refit) -> Refit:
    book = copy(book)  # tasks go by the former suspects until this fit is adopted
    book.suspects = find_suspects(book.cases, rows, list(label_parts(book.job.form).values()))
    learners = tuple(one.fit(book, rows) for one in before.learners)
    row_of = {str(book.cases.cases[row].id): row for row in rows.tolist()}
    held_out, evidence = {}, dict(latest)
    for learner in learners:
        unguessed = [
            one
            for one, graded in latest.items()
            if one in row_of
            and graded.truth
            and not (graded.guess and graded.guess.by(learner.name))
        ]
        known = before.held_out.get(learner.name, {})
        found = {one: known[one] for one in unguessed if known.get(one)}
        if len(unguessed) - len(found) > 2 * GROWTH * len(unguessed):
            asked = np.array([row_of[one] for one in Random(0).sample(unguessed, len(unguessed))])
            by_row = learner.cross_validate(book, rows, asked)
            found = {one: by_row[row_of[one]] for one in unguessed}
        held_out[learner.name] = found
        for one, proposals in found.items():
            guess = evidence[one].guess or Guess()
            guess = guess.replace(proposals=(*guess.proposals, *proposals))
            evidence[one] = replace(evidence[one], guess=guess)
    cases = book.graded(rows)[-CHECKED:]
    return Refit(
        learners,
        calibrate(list(evidence.values()), learners),
        held_out,
        measure_subject(book, rows),
        learn_checks(cases),
        frozenset(part for case in cases for part in case.values),
        book.suspects,
    )
