"""When memory has a model asked, whatever its score, as its cases may not speak for a task."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import comb
from statistics import median

from pydantic import JsonValue

from evomesh.answers.compare.fields import FieldPath
from evomesh.messages.assessment import Doubt
from evomesh_memory.advisor.cases.casebook import Casebook, Query
from evomesh_memory.advisor.cases.features import LONGEST_TEXT
from evomesh_memory.advisor.cases.store import Case
from evomesh_memory.advisor.cases.subject import Subject
from evomesh_memory.advisor.cases.wording import Wording

SUPPORTERS = 5
NEAR_A_DOUBT = 3  # of the nearest cases
CIRCLE = 32  # of the nearest cases
RIVAL_CLOSENESS = 0.7  # of the nearest case's cosine
CIRCLES = (8, 16, 32)
LEAST_RUN = 3
CORRECTED_BY_CHANCE = 0.01
BY_CHANCE = 0.0005
RELATED_COSINE = 0.3
TOPICAL_COSINE = 0.5


@dataclass(frozen=True)
class AddedLesson:
    """A lesson that the user wrote."""

    wording: Wording
    added: float  # when
    cosine: float  # to the task
    reach: float  # to the job's nearest case


def find_doubt(
    book: Casebook,
    task: Query,
    part: FieldPath,
    value: JsonValue,
    lessons: Sequence[AddedLesson],
    subject: Subject,
    thin: Sequence[JsonValue],
) -> Doubt | None:
    """Gives the reason, if any, why memory should not vouch for this value of a part."""
    wording, labels = task.wording, book.job.labels.get(part)
    if any(case.is_doubted for case in task.graded[:NEAR_A_DOUBT]):
        return "changed"
    # A label is backed by the cases that have it, and any other value by the nearest.
    backing = [case for case in task.graded if not labels or case.has(part, value)]
    if len(wording.text) > LONGEST_TEXT:
        return "unusable"
    if not backing:
        return "unlike"
    names = [labels.spoken(one) for one in labels.labels(value)] if labels else []
    if any(overrules(lesson, wording, backing[0], names) for lesson in lessons):
        return "lesson"
    if labels and has_changed(task, part, value):
        return "changed"
    if wording.plain == backing[0].wording.plain:
        return None
    if thin:
        return "thin"
    if differs_in_negation(wording, [case.wording for case in backing[:CIRCLE]]):
        return "negation"
    if not labels:
        return "unlike" if task.cosines[0] < subject.unlike_below else None
    limits = _limits(book.job.instruction, *map(str, labels.choices))
    if differs_in_amount(wording, part, backing, task.graded[:CIRCLE], limits):
        return "amount"
    return "unlike" if subject.is_unlike(book, task) else None


@lru_cache(maxsize=256)
def _limits(instruction: str, *choices: str) -> list[float]:
    """Gives the numbers that a job's rules name. A label that is only a number names none."""
    worded = (one for one in choices if Wording(one).words)
    return sorted(Wording(" ".join((instruction, *worded))).amounts)


def overrules(
    lesson: AddedLesson, task: Wording, supporter: Case, labels: Sequence[str] = ()
) -> bool:
    """Tells whether a lesson is newer than the task's nearest supporter, and may bear on it.

    One that resembles no case may bear on any.
    """
    return lesson.added > supporter.graded and (
        lesson.cosine >= RELATED_COSINE
        or lesson.reach < TOPICAL_COSINE
        or any(lesson.wording.names(Wording(label)) for label in labels)
        or bool(lesson.wording.stems & task.stems)
    )


def has_changed(task: Query, part: FieldPath, value: JsonValue) -> bool:
    """Tells whether the latest grades nearby go against this value, too steadily for chance."""
    nearest = task.graded[0]
    if nearest.rejected.get(part, ...) == value and part not in nearest.values:
        return True
    # No run can begin before the nearest case, if that has the value.
    since = nearest.graded if nearest.has(part, value) else 0
    if sum(not case.has(part, value) for case in task.graded if case.graded > since) < LEAST_RUN:
        return False
    graded = [pair for pair in zip(task.near, task.cosines.tolist(), strict=True) if pair[0].id]
    # A rival counts if it is about as near as the nearest case, or as this value's usual one.
    usual = median([cosine for case, cosine in graded if case.has(part, value)])
    least = min(RIVAL_CLOSENESS * graded[0][1], usual)
    close = [
        case
        for case, cosine in graded
        if cosine >= least and (part in case.values or part in case.rejected)
    ]
    for size in (*CIRCLES, len(close)):
        times: dict[str, list[float]] = defaultdict(list)
        corrections: dict[str, list[float]] = defaultdict(list)
        for case in close[:size]:
            times[label := repr(case.values.get(part, ...))].append(case.graded)
            if case.rejected.get(part, ...) == value:
                corrections[label].append(case.graded)
        backing = times.pop(repr(value), [])
        if any(_run_chance(one, backing) <= BY_CHANCE for one in times.values()) or any(
            _run_chance(one, backing) <= CORRECTED_BY_CHANCE for one in corrections.values()
        ):
            return True
    return False


def _run_chance(rival: Sequence[float], backing: Sequence[float]) -> float:
    """Gives the chance that so many of a rival's grades are the latest, in a random order."""
    latest = max(backing, default=0)
    run = sum(time > latest for time in rival)
    return comb(len(rival), run) / comb(len(rival) + len(backing), run) if run >= LEAST_RUN else 1


def differs_in_negation(task: Wording, backing: Sequence[Wording]) -> bool:
    """Tells whether it denies what its supporters state, or the reverse."""
    supporters, nearest = backing[:SUPPORTERS], backing[0]
    if all(one.is_negated != task.is_negated for one in supporters):
        return True
    # Supporters may deny other things: "I don't need it, so close it" is no "Don't close it".
    is_twin = 2 * len(task.stems & nearest.stems) >= len(task.stems | nearest.stems)
    for stem in task.denied & nearest.stems:
        is_usual = 2 * sum(stem in one.stems for one in supporters) > len(supporters)
        if (is_twin or is_usual) and not any(stem in one.negated for one in backing):
            return True
    return is_twin and any(
        all(stem in one.negated for one in backing if stem in one.stems)
        for stem in nearest.denied & task.stems - task.negated
    )


def differs_in_amount(
    task: Wording,
    part: FieldPath,
    backing: Sequence[Case],
    circle: Sequence[Case],
    limits: Sequence[float],
) -> bool:
    """Tells whether its numbers could change the answer.

    They could if they lie otherwise than any supporter's around the `limits` that the rules name,
    or if cases that differ only in numbers differ in answer. Otherwise they must only lie within
    the range that the answer is known for.
    """

    def sides(text: Wording) -> set[int]:
        return {bisect_left(limits, one) + bisect_right(limits, one) for one in text.amounts}

    nearest = backing[0].wording
    if task.amounts == nearest.amounts:
        return False
    if limits and sides(task) not in (sides(case.wording) for case in backing[:CIRCLE]):
        return True
    answers: dict[frozenset[str], JsonValue] = {}
    numbered = ((c.wording, c.values[part]) for c in circle if part in c.values)
    if any(text.amounts and answers.setdefault(text.words, v) != v for text, v in numbered):
        return True
    if not nearest.amounts:
        return False
    known = [amount for case in backing for amount in case.wording.amounts]
    return not all(min(known) / 2 <= amount <= max(known) * 2 for amount in task.amounts)
