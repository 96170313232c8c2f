"""Finds the loaded labels that are likely wrong, by asking each case's neighbours about it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from pydantic import JsonValue

from evomesh.answers.compare.fields import FieldPath
from evomesh.embeddings.vectors import Array
from evomesh_memory.advisor.cases.parts import LabelPart
from evomesh_memory.advisor.cases.store import Case, Cases, Rows
from evomesh_memory.advisor.learners.ridge import kernel_weights, targets

ENOUGH = 10  # examples of a label, before memory leans less on any of them
LEAST_TO_JUDGE = 5  # with fewer, a right example looks as odd as a wrong one
NEIGHBOURS = 64
AGREEING = 3  # of the nearest, which clear a label at once
NOISE = 1.5  # far more than the classifier's, since the neighbours' labels may be wrong too
MARGIN = 0.15  # by which another label must score higher
OWN_WEIGHT = 4  # a label that is merely hard still has some support, and a wrong one has none
MOST_CASES = 20_000  # the latest
AT_ONCE = 256


@dataclass(frozen=True)
class Suspect:
    part: FieldPath
    label: JsonValue
    likelier: JsonValue
    score: float  # the higher, the likelier it is wrong
    is_discounted: bool = False


@dataclass(frozen=True)
class Suspects:
    by_case: Mapping[str | None, Suspect] = field(default_factory=dict)

    def of(self, case: Case) -> Suspect | None:
        """A person's decision ends the suspicion at once, with no refit."""
        found = self.by_case.get(case.id)
        return found if found and case.is_loaded and case.has(found.part, found.label) else None

    def discounted(self, cases: Sequence[Case]) -> list[int]:
        """Gives the places of those that memory leans less on."""
        known = ((n, self.of(case)) for n, case in enumerate(cases) if case.id in self.by_case)
        return [place for place, suspect in known if suspect and suspect.is_discounted]


def find_suspects(cases: Cases, rows: Rows, parts: Sequence[LabelPart]) -> Suspects:
    rows = rows[-MOST_CASES:]
    graded = [case for row in rows.tolist() if (case := cases.cases[row]).id]
    counts = Counter(one for case in graded for one in _labels(case, parts))
    found: dict[str | None, Suspect] = {}
    for row, near in _with_neighbours(cases, rows) if parts else ():
        case, theirs = cases.cases[row], [cases.cases[one] for one in near.tolist()]
        disputed = [
            part
            for part in parts
            if part.path in case.values
            and part.admits(label := case.values[part.path])
            and not all(one.has(part.path, label) for one in theirs[:AGREEING])
            and all(counts[one] >= LEAST_TO_JUDGE for one in _labels(case, [part]))
        ]
        if disputed:
            own, noise = cases.features(np.array([row]))[0], np.full(len(near), NOISE, np.float32)
            weights = kernel_weights(own, cases.features(near), noise)
            doubts = (_suspect(case, part, weights @ targets(theirs, part)) for part in disputed)
            if worst := max(filter(None, doubts), key=lambda one: one.score, default=None):
                found[case.id] = worst
    # Where most of a label's examples look odd, the label is varied and they are all it has.
    sound = Counter(one for case in graded if case.id not in found for one in _labels(case, parts))
    for case in graded:
        if suspect := found.get(case.id):
            own_labels = (one for one in _labels(case, parts) if one[0] == suspect.part)
            is_spare = all(sound[one] >= max(ENOUGH, counts[one] / 2) for one in own_labels)
            found[case.id] = replace(suspect, is_discounted=is_spare)
    return Suspects(found)


def _labels(case: Case, parts: Sequence[LabelPart]) -> list[tuple[FieldPath, str]]:
    known = (part for part in parts if part.path in case.values)
    return [(p.path, repr(one)) for p in known for one in p.labels(case.values[p.path])]


def _with_neighbours(cases: Cases, rows: Rows) -> Iterator[tuple[int, Rows]]:
    """Gives each loaded case's row with its nearest others, the nearest first."""
    loaded = np.flatnonzero([cases.cases[row].is_loaded for row in rows.tolist()])
    if not len(loaded) or len(rows) <= LEAST_TO_JUDGE:
        return
    vectors, count = cases.vectors(rows), min(NEIGHBOURS, len(rows) - 1)
    for some in np.split(loaded, range(AT_ONCE, len(loaded), AT_ONCE)):
        for own, distances in zip(some, -vectors[some] @ vectors.T, strict=True):
            distances[own] = np.inf
            near = np.argpartition(distances, count)[:count]
            yield rows[own], rows[near[np.argsort(distances[near])]]


def _suspect(case: Case, part: LabelPart, scores: Array) -> Suspect | None:
    label = case.values[part.path]
    likelier: JsonValue
    if part.several:  # a set is as good as the worst of its yeses and noes
        own = np.where(targets([case], part)[0], scores, 1 - scores).min()
        chosen = (one for one, score in zip(part.choices, scores, strict=True) if score > 0.5)
        best, likelier = 1 - own, list[JsonValue](sorted(chosen, key=str))
    else:
        own, best = scores[part.choices.index(label)], scores.max()
        likelier = part.choices[scores.argmax()]
    is_odd = best - own > MARGIN
    return Suspect(part.path, label, likelier, float(best - OWN_WEIGHT * own)) if is_odd else None
