"""Where a job's cases end: how far a task may lie from them, and which choices they hardly show."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean

import numpy as np
from pydantic import JsonValue

from evomesh.answers.compare.fields import FieldPath
from evomesh.embeddings.vectors import Array
from evomesh_memory.advisor.cases.casebook import Casebook, Query
from evomesh_memory.advisor.cases.parts import LabelPart
from evomesh_memory.advisor.cases.store import Rows

SAMPLE = 300
ROWS_AT_ONCE = 5000
NEAREST = 5
UNUSUAL = 0.02  # the share of a job's own tasks that count as unlike its cases
UNUSUAL_FOR_LABELS = 0.1
PARAPHRASE, REPEAT = 0.9, 0.95  # cosines
FOREIGN = 0.75  # of the usual cosine
OTHER_WORDS = 0.5  # of the usual likeness in n-grams
THIN_SHARE = 0.25  # of the mean number of cases for a choice
ENOUGH_CASES = 20
RUNNERS_UP = 3
MISSED = 0.015  # the share of a hidden label's tasks that may pass without a doubt


@dataclass(frozen=True)
class ThinChoices:
    """Tells the tasks that may belong to a choice with few cases.

    Cross-validation cannot, so it is trained on cases whose whole label is hidden.
    """

    names: Array  # a vector for each choice
    thin: Mapping[int, JsonValue]  # by their places among those
    weights: Array | None = None  # None: the cases have only one label
    limits: Sequence[float] = ()  # for each thin choice

    def of(self, task: Query, ranked: Sequence[JsonValue]) -> tuple[JsonValue, ...]:
        """Gives those that the task may belong to. `ranked` are the likeliest of all."""
        if self.weights is None:
            # Numbers move an embedding, but they are for the doubt about amounts to judge.
            has_same_words = any(one.wording.words == task.wording.words for one in task.graded[:1])
            return () if has_same_words or task.cosines[0] > REPEAT else tuple(self.thin.values())
        named = self.names @ task.vector
        scores = np.array([_signs(task.cosines, named, one) for one in self.thin]) @ self.weights
        # The words that no case accounts for may be what makes it one of them.
        stems = task.wording.stems
        is_known = all(any(stem in case.wording.stems for case in task.graded) for stem in stems)
        close = () if is_known else ranked[:RUNNERS_UP]
        pairs = zip(self.thin.values(), scores > self.limits, strict=True)
        return tuple(one for one, is_near in pairs if is_near or one in close)


@dataclass(frozen=True)
class Subject:
    # Limits on the cosine of a task's nearest case.
    unlike_below: float = -1  # memory doubts
    label_below: float = -1  # it doubts a label, which it would find for any text
    foreign_below: float = -1  # the answer is also flagged for review
    words_below: float = -1  # on n-grams, since an embedder finds all that it cannot read alike
    thin: Mapping[FieldPath, ThinChoices] = field(default_factory=dict)

    def is_unlike(self, book: Casebook, task: Query) -> bool:
        """Tells whether a task is too far from the cases for a label."""
        likeness = (book.cases.ngrams(task.rows[:NEAREST]) @ task.ngrams).max()
        return bool(task.cosines[0] < self.label_below or likeness < self.words_below)


def measure_subject(book: Casebook, rows: Rows) -> Subject:
    cases, rows = book.cases, rows[rows >= len(book.job.label_texts)]
    if len(rows) < 2:
        return Subject()
    sample = np.random.default_rng(0).permutation(len(rows))[:SAMPLE]
    asked, parts = cases.vectors(rows[sample]), np.array_split(rows, len(rows) // ROWS_AT_ONCE + 1)
    cosines = np.hstack([asked @ cases.vectors(part).T for part in parts])
    cosines[range(len(sample)), sample] = -1
    low, lowish, usual = np.quantile(cosines.max(axis=1), [UNUSUAL, UNUSUAL_FOR_LABELS, 0.5])
    likeness = [
        (cases.ngrams(rows[_top(one)]) @ cases.ngrams(rows[place])).max()
        for place, one in zip(sample, cosines, strict=True)
    ]
    labelled = book.job.labels.items()
    thin = {path: _find_thin(book, part, rows, sample, cosines) for path, part in labelled}
    return Subject(
        unlike_below=low,
        label_below=max(low, min(lowish, PARAPHRASE)),
        foreign_below=min(low, FOREIGN * usual),
        words_below=OTHER_WORDS * float(np.median(likeness)),
        thin={path: one for path, one in thin.items() if one},
    )


def _find_thin(
    book: Casebook, part: LabelPart, rows: Rows, sample: Rows, cosines: Array
) -> ThinChoices | None:
    from evomesh_memory.scientific import LogisticRegression

    values = (book.cases.cases[row].values.get(part.path, []) for row in rows)
    labels = [[one for one in part.labels(value) if one in part.choices] for value in values]
    counts = Counter(one for some in labels for one in some)
    # Corrections go where memory is wrong, and so say nothing of what a choice should have.
    fair = sum(book.cases.cases[row].fair for row in rows) * counts.total() / len(rows)
    enough = min(ENOUGH_CASES, THIN_SHARE * fair / len(part.choices))
    if enough < 1 and 2 * fair < counts.total():  # a choice with none has just needed no correction
        return None
    if not (thin := {n: one for n, one in enumerate(part.choices) if counts[one] < enough}):
        return None
    names, dice, hidden, usual = book.names_of(part), np.random.default_rng(0), [], []
    lacks = {one: np.array([one not in some for some in labels]) for one in counts}
    for place, near in zip(sample, cosines, strict=True):
        named = names @ book.cases.vectors(rows[place])
        for label in labels[place][:1]:
            if len(rest := near[lacks[label]]) >= NEAREST:
                own = part.choices.index(label)
                other = (own + int(dice.integers(1, len(names)))) % len(names)
                hidden.append(_signs(rest[_top(rest)], named, own))
                usual.append(_signs(near[_top(near)], named, other))
    if len(hidden) < ENOUGH_CASES:
        return ThinChoices(names, thin)
    model = LogisticRegression(C=10).fit(usual + hidden, np.repeat([0, 1], len(hidden)))
    [weights] = model.coef_
    # A few cases catch some of a choice's tasks themselves.
    missed = [MISSED * (1 + counts[one]) for one in thin.values()]
    # Where the two lie far apart, whatever lies between them is doubted too.
    limits = np.minimum(np.quantile(hidden @ weights, missed), np.quantile(usual @ weights, 0.99))
    return ThinChoices(names, thin, weights, limits.tolist())


def _top(cosines: Array) -> Rows:
    top = np.argpartition(-cosines, min(NEAREST, len(cosines) - 1))[
        : min(NEAREST, len(cosines) - 1)
    ]
    return top[np.argsort(-cosines[top])]


def _signs(cosines: Array, named: Array, choice: int) -> Sequence[float]:
    """How near a task lies to the cases, to a choice's name, and to the other names."""
    nearest, names = cosines[:NEAREST].tolist(), named.tolist()
    own = names.pop(choice)
    return [nearest[0], fmean(nearest), own, max(names)]
