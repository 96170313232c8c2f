"""Proposes values for the fields that quote the text, or hold one of its numbers or dates."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from math import log, prod
from typing import ClassVar, Self

from cachetools import TTLCache

from evomesh.answers.compare.fields import FieldPath
from evomesh.answers.spec.checks import FieldCheck
from evomesh.answers.spec.schemas import declared_fields
from evomesh.hosting.workers import WorkerDied
from evomesh.messages.assessment import Candidate, Doubt, Proposal
from evomesh_memory.advisor.cases.casebook import Casebook, JobSpec, Query
from evomesh_memory.advisor.cases.parts import Values
from evomesh_memory.advisor.cases.store import Case, Rows
from evomesh_memory.advisor.confidence.checks import (
    MOST_FIELDS,
    SLIPS,
    learn_checks,
    varied_columns,
)
from evomesh_memory.advisor.confidence.signals import LEAST_CHANCE
from evomesh_memory.advisor.learners.crf.model import Crf, Tokenized
from evomesh_memory.advisor.learners.crf.model import Reading as Words
from evomesh_memory.advisor.learners.crf.precedents import Precedents, learn_precedents, likeliest
from evomesh_memory.advisor.learners.crf.spelling import Reading, Spelling, Value, learn_spelling
from evomesh_memory.advisor.learners.crf.training import train_apart
from evomesh_memory.advisor.learners.learner import Learner

LONGEST_TEXT = 4000  # characters; a longer text is left to the models
LEAST_CASES = 30
MOSTLY = 2 / 3  # of a field's values, which the text must have. Scans and labels have slips.
TRAINING_CHARACTERS = 1_000_000  # over all fields, which bounds a fit to about half a minute
GROWTH = 0.25  # it takes long to fit, so it waits for this much news
HELD_OUT = 600  # of the latest cases
BY_CHANCE = 0.001
LATEST = 12  # cases, in which a change is looked for

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Tagger(Learner):
    name = "tagger"
    prior: ClassVar = {
        "tagger": (0.7, 0.3),
        "blank": (0, 1),
        "untagged": (-3, 1.5),
        "confirmed": (1, 0.5),
        "refuted": (-1, 0.5),
    }

    crf: Crf = field(default_factory=lambda: Crf({}))
    unseen: Mapping[str, Reading] = field(default_factory=dict)  # by models without each case
    trained: int = 0  # how many cases the job had at its training
    until: float = 0  # and when the last was graded
    spellings: Mapping[FieldPath, Spelling] = field(default_factory=dict)
    checked: frozenset[FieldPath] = frozenset()  # if one's check ends, its rule has changed
    precedents: Mapping[FieldPath, Precedents] = field(default_factory=dict)  # of the others

    def applies(self, job: JobSpec) -> bool:
        return job.learners == "default" and bool(declared_fields(job.form.json_schema))

    def fit(self, book: Casebook, rows: Rows) -> Self:
        cases = book.graded(rows)
        is_stated = _fields_in_text(cases)
        quoted = [path for path in is_stated if path not in book.job.labels]
        usable = _latest(cases, TRAINING_CHARACTERS // max(len(quoted), 1))
        # It can say that a field has no value, but not that the object around it is null.
        quoted = [p for p in quoted if not any(case.lacks_object_of(p) for case in usable)]
        if len(usable) < LEAST_CASES or not quoted:
            return type(self)()
        judged = {str(case.id): case.wording.text for case in usable[-HELD_OUT:]}
        news = max(len(cases) - self.trained, sum(case.graded > self.until for case in cases))
        stated = {path for path in quoted if is_stated[path]}
        checked = _checked(learn_checks(cases)).intersection(quoted)
        is_apt = self.crf.models.keys() <= set(quoted) and self.spellings.keys() == stated

        def with_record(tagger: Self, unseen: Mapping[str, Reading]) -> Self:
            read = [(case, unseen.get(str(case.id), {})) for case in usable]
            precedents = {p: learn_precedents(p, read) for p in set(quoted) - checked - stated}
            return replace(tagger, unseen=unseen, checked=checked, precedents=precedents)

        if news < GROWTH * self.trained and is_apt:
            unseen = {one: self.unseen.get(one) or self._read(text) for one, text in judged.items()}
            return with_record(self, unseen)
        spellings = {
            path: learn_spelling(
                [(c.wording.text, c.values[path]) for c in usable if path in c.stated]
            )
            for path in stated
        }
        labelled = {str(case.id): (case.wording.text, _worded(case, spellings)) for case in usable}
        try:
            crf, found = train_apart(labelled, quoted, list(judged))
        except (WorkerDied, OSError) as error:  # such as a timeout or a full disk
            logger.warning("A job does without its tagger until its next fit: %r", error)
            return type(self)()
        unseen = {one: _valued(words, judged[one], spellings) for one, words in found.items()}
        return with_record(type(self)(crf, {}, len(cases), cases[-1].graded, spellings), unseen)

    def cross_validate(self, book: Casebook, rows: Rows, asked: Rows) -> dict[int, list[Proposal]]:
        """Gives what its training found out, since each further fit would take a process."""
        ids = {row: str(book.cases.cases[row].id) for row in asked.tolist()}
        return {row: self._proposals(self.unseen.get(one, {}), one) for row, one in ids.items()}

    def propose(self, book: Casebook, task: Query) -> list[Proposal]:
        if not (task.graded and self.crf.models and self.checked <= _checked(book.checks)):
            return []
        if len(task.wording.text) > LONGEST_TEXT:
            return []
        words = self.crf.read(tokens := Tokenized(task.wording.text))
        reading = _valued(words, task.wording.text, self.spellings)
        nearest, latest = task.graded[0], list(islice(book.cases.newest(), LATEST))
        theirs = self._reread(nearest)
        unseen = [self.unseen.get(str(one.id)) or self._reread(one) for one in latest]
        is_known = task.wording.text == nearest.wording.text
        rivals = {} if is_known else self.crf.rivals(tokens, words)

        def doubt(path: FieldPath) -> Doubt | None:
            if _run_chance(path, zip(latest, unseen, strict=True)) <= BY_CHANCE:
                return "changed"
            # Where slips are usual, one bears only on the same words.
            is_slip = path in self.precedents and path in nearest.columns.keys() - nearest.quoted
            if is_slip and likeliest(theirs, path) != likeliest(reading, path):
                return None
            return "unlike" if _misreads(nearest, path, theirs) else None

        return [
            one.replace(doubt=doubt(one.part), rivals=rivals.get(one.part, ()))
            for one in self._proposals(reading)
        ]

    def _read(self, text: str) -> Reading:
        words = self.crf.read(Tokenized(text)) if len(text) <= LONGEST_TEXT else {}
        return _valued(words, text, self.spellings)

    def _reread(self, case: Case) -> Reading:
        """Reads a case, which the next tasks are likely to need too."""
        if (reading := self._readings.get(text := case.wording.text)) is None:
            reading = self._readings[text] = self._read(text)
        return reading

    @cached_property
    def _readings(self) -> TTLCache[str, Reading]:
        return TTLCache(maxsize=256, ttl=60)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_readings"}

    def _proposals(self, reading: Reading, case_id: str | None = None) -> list[Proposal]:
        """A case that is asked about is no precedent for itself."""

        def candidate(value: Value, chance: float, record: Precedents) -> Candidate:
            evidence = round(log(max(chance, LEAST_CHANCE)), 3)
            signals = {"tagger": evidence, "blank": float(value in (None, ""))}
            return Candidate(value=value, signals=signals | record.signals(value, but=case_id))

        records = {path: self.precedents.get(path, Precedents()) for path in reading}
        return [
            Proposal(
                learner=self.name,
                part=path,
                candidates=tuple(candidate(*pair, record) for pair in reading[path].items()),
                rest={"untagged": 1},
                rest_in_text=record.in_text,
            )
            for path, record in records.items()
        ]


def _checked(checks: Iterable[FieldCheck]) -> frozenset[FieldPath]:
    return frozenset(check.path for check in checks if check.quoted or check.stated)


def _fields_in_text(cases: Sequence[Case]) -> dict[FieldPath, bool]:
    """Finds the fields that the text mostly has, and tells whether often in another form."""
    found = {}
    for path, own in varied_columns(cases).items():
        quoted, stated = sum(path in c.quoted for c in own), sum(path in c.stated for c in own)
        if path in own[-1].values and max(quoted, stated) >= MOSTLY * len(own):
            found[path] = stated > quoted + SLIPS * len(own)
    return dict(islice(found.items(), MOST_FIELDS))


def _worded(case: Case, spellings: Mapping[FieldPath, Spelling]) -> Values:
    """Gives a case's values, with its numbers and dates as its text has them."""
    return {
        path: spellings[path].words(value, case.wording.text) if path in spellings else value
        for path, value in case.values.items()
    }


def _valued(words: Words, text: str, spellings: Mapping[FieldPath, Spelling]) -> Reading:
    """Reads tagged words as numbers and dates. A field whose likeliest are neither is left out."""
    reading: dict[FieldPath, Mapping[Value, float]] = {}
    for path, chances in words.items():
        known = spellings[path].values(text) if path in spellings else None
        values = defaultdict[Value, float](float)
        for place, (one, chance) in enumerate(chances.items()):
            if known is None or not one or one in known:
                values[known[one] if known and one else one] += chance
            elif place == 0:
                break
        if values:
            reading[path] = dict(sorted(values.items(), key=lambda pair: -pair[1]))
    return reading


def _latest(cases: Sequence[Case], characters: int) -> list[Case]:
    kept = []
    for case in reversed(cases):
        if case.values and len(case.wording.text) <= LONGEST_TEXT:
            if (characters := characters - len(case.wording.text)) < 0:
                break
            kept.append(case)
    return kept[::-1]


def _misreads(case: Case, path: FieldPath, reading: Reading) -> bool:
    """Tells whether a reading goes against the case's grade, as after a fresh correction."""
    if path in case.values and path in reading:
        return case.values[path] != likeliest(reading, path)
    return case.lacks_object_of(path) or path in case.rejected


def _run_chance(path: FieldPath, latest: Iterable[tuple[Case, Reading]]) -> float:
    """Gives the chance of the latest run of mistakes in a field. The cases come newest first."""
    mistakes: list[tuple[float, float]] = []
    last_right = 0.0
    for case, reading in latest:
        if path in case.values and path in reading:
            value, chance = next(iter(reading[path].items()))
            if value != case.values[path]:
                # People report what is wrong, so a run of reports says less.
                mistakes.append((case.graded, max(1 - chance, 0.1 if case.fair else 0.5)))
            elif value:
                last_right = case.graded
                break
    return prod(chance for time, chance in mistakes if time > last_right)


LEARNER = Tagger()
