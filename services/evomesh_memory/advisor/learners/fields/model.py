"""One job's graded extractions, and the checks, tagger and scales that were last fitted to them."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from math import prod

from cachetools import TTLCache

from evomesh.answers.compare.fields import FieldPath
from evomesh.answers.spec.checks import FieldCheck
from evomesh_memory.advisor.learners.fields.checks import learn_checks
from evomesh_memory.advisor.learners.fields.extraction import Extraction
from evomesh_memory.advisor.learners.fields.tagger import Reading, Tagger, Tokenized
from evomesh_memory.advisor.learners.fields.training import train_apart
from evomesh_memory.advisor.learners.fields.weighing import Scales, fit_scales

LONGEST_TEXT = 4000  # characters; the tagger leaves a longer text to the models
LEAST_CASES = 30
CHECKED = 5000  # of the latest cases
TRAINING_CHARACTERS = 500_000  # over all fields, which bounds a fit to seconds
QUICK_CHARACTERS = 20_000  # of all cases, up to which a task may wait for a fit
GROWTH = 0.25  # a tagger takes longer to fit than the rest, so it waits for more news
WINDOW = 600  # of the latest cases, for the scales
BY_CHANCE = 0.001
LATEST = 12  # cases, in which a change is looked for

Cases = Mapping[str, Extraction]  # by id, the oldest first
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class FieldFit:
    checks: tuple[FieldCheck, ...] = ()
    tagger: Tagger | None = None
    scales: Scales | None = None
    unseen: Mapping[str, Reading] = field(default_factory=dict)  # by taggers without each case
    is_complete: bool = False  # the tagger reads every field that the cases have


class FieldModel:
    """For one thread at a time. Another may run what `plan_refit` gives."""

    def __init__(self, *, tags: bool) -> None:
        self.cases: dict[str, Extraction] = {}
        self.fitted = FieldFit()
        self._tags = tags
        self._trained = self._news = self._removals = 0
        self._has_changed: bool | None = None
        # A task is read at its admission, when its team starts, and when it is assessed.
        self._readings: TTLCache[str, Reading] = TTLCache(maxsize=256, ttl=60)

    def put(self, case_id: str, case: Extraction) -> None:
        self.cases.pop(case_id, None)
        self.cases[case_id] = case
        self._news, self._has_changed = self._news + 1, None
        self._recheck([case])

    def _recheck(self, news: Iterable[Extraction]) -> None:
        if any(case.breaks(check) for case in news for check in self.fitted.checks):
            self.fitted = replace(self.fitted, checks=_checks(self.cases))

    def remove(self, case_id: str) -> None:
        """Drops the tagger too, since it holds the case's words."""
        if self.cases.pop(case_id, None):
            self.fitted, self._removals = FieldFit(self.fitted.checks), self._removals + 1

    def plan_refit(self) -> Callable[[], Callable[[], None]]:
        """Gives the slow work, which in turn gives the step that takes up its outcome."""
        cases = dict(sorted(self.cases.items(), key=lambda pair: pair[1].time))
        before, removals = self.fitted, self._removals
        if before.tagger is None or self._news >= GROWTH * self._trained:
            before, self._trained, self._news = FieldFit(), len(cases), 0

        def refit() -> Callable[[], None]:
            fitted = fit_fields(cases, before) if self._tags else FieldFit(_checks(cases))

            def adopt() -> None:
                self.fitted = fitted if removals == self._removals else FieldFit(fitted.checks)
                self._recheck(new for one, new in self.cases.items() if cases.get(one) is not new)
                self._has_changed = None
                self._readings.clear()

            return adopt

        return refit

    @property
    def is_quick_to_fit(self) -> bool:
        return sum(len(case.text) for case in self.cases.values()) <= QUICK_CHARACTERS

    def read(self, text: str) -> Reading:
        tagger = self.fitted.tagger
        quoted = {check.path for check in self.fitted.checks if check.quoted}
        if not (tagger and tagger.models.keys() <= quoted) or len(text) > LONGEST_TEXT:
            return {}
        if (reading := self._readings.get(text)) is None:
            reading = self._readings[text] = tagger.read(Tokenized(text))
        return reading

    def misreads(self, case_id: str) -> bool:
        """Tells whether the tagger goes against this case's grade, as after a fresh correction."""
        if (case := self.cases.get(case_id)) is None:
            return False
        reading = self.read(case.text)
        if any(map(case.lacks_object_of, reading)):
            return True
        known = ((case.truth[path], one) for path, one in reading.items() if path in case.truth)
        return not (case.truth or case.right) or any(v != next(iter(one)) for v, one in known)

    @property
    def has_changed(self) -> bool:
        """Tells whether the latest grades of some field go against the tagger, beyond chance."""
        if self._has_changed is None:
            ids = islice(reversed(self.cases), LATEST)
            unseen, cases = self.fitted.unseen, self.cases
            latest = [(cases[one], unseen.get(one) or self.read(cases[one].text)) for one in ids]
            paths = self.fitted.tagger.models if self.fitted.tagger else ()
            self._has_changed = any(_run_chance(path, latest) <= BY_CHANCE for path in paths)
        return self._has_changed


def fit_fields(cases: Cases, before: FieldFit) -> FieldFit:
    """Fits all anew, but keeps the earlier tagger if it reads the same fields."""
    checks = _checks(cases)
    quoted = [check.path for check in checks if check.quoted]
    usable = _latest(cases, TRAINING_CHARACTERS // max(len(quoted), 1)) if quoted else {}
    # The tagger can say that a field has no value, but not that the object around it is null.
    quoted = [p for p in quoted if not any(case.lacks_object_of(p) for case in usable.values())]
    if len(usable) < LEAST_CASES or not quoted:
        return FieldFit(checks)
    judged, tagger, unseen = list(usable)[-WINDOW:], before.tagger, dict(before.unseen)
    if tagger is None or not tagger.models.keys() <= set(quoted):
        labelled = {one: (case.text, case.truth) for one, case in usable.items()}
        try:
            tagger, unseen = train_apart(labelled, quoted, judged)
        except OSError as error:  # such as a killed process, a timeout or a full disk
            log.warning("A job does without its tagger until its next fit: %r", error)
            return FieldFit(checks)
    unseen = {one: unseen.get(one) or tagger.read(Tokenized(cases[one].text)) for one in judged}
    scales = fit_scales([(cases[one], reading) for one, reading in unseen.items()])
    every_field = {path for case in usable.values() for path in case.truth}
    return FieldFit(checks, tagger, scales, unseen, every_field <= tagger.models.keys())


def _checks(cases: Cases) -> tuple[FieldCheck, ...]:
    return learn_checks(list(cases.values())[-CHECKED:])


def _latest(cases: Cases, characters: int) -> Cases:
    """Gives the latest cases that fit, and of those with one text only the last."""
    kept: dict[str, str] = {}
    for one, case in reversed(list(cases.items())):
        if case.truth and len(case.text) <= LONGEST_TEXT and case.text not in kept:
            if (characters := characters - len(case.text)) < 0:
                break
            kept[case.text] = one
    return {one: cases[one] for one in reversed(kept.values())}


def _run_chance(path: FieldPath, latest: Sequence[tuple[Extraction, Reading]]) -> float:
    """Gives the chance of the tagger's latest run of mistakes. The cases come newest first."""
    mistakes: list[tuple[float, float]] = []
    last_right = 0.0
    for case, reading in latest:
        if path in case.truth and path in reading:
            value, chance = next(iter(reading[path].items()))
            if value != case.truth[path]:
                # People report what is wrong, so a run of reports says less.
                mistakes.append((case.time, max(1 - chance, 0.1 if case.fair else 0.5)))
            elif value:
                last_right = case.time
                break
    return prod(chance for time, chance in mistakes if time > last_right)
