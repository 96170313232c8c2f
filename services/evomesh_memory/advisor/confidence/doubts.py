"""When memory stands down, whatever its score, because its cases do not speak for a task."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import comb

from pydantic import JsonValue

from evomesh.answers.compare.fields import FieldPath
from evomesh.embeddings.language import is_non_latin
from evomesh.messages.assessment import Doubt
from evomesh_memory.advisor.cases.casebook import JobSpec, Query
from evomesh_memory.advisor.cases.features import LONGEST_TEXT
from evomesh_memory.advisor.cases.parts import LabelPart
from evomesh_memory.advisor.cases.store import Case
from evomesh_memory.advisor.cases.subject import CosineLimits
from evomesh_memory.advisor.cases.wording import Wording

SUPPORTERS = 5
CIRCLE = 32  # of the nearest cases
FEW_CASES = 3
FAMILIAR_SHARE = 0.2
BOILERPLATE_WORDS = 20
SAME_REST = 0.6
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
    job: JobSpec,
    task: Query,
    part: FieldPath,
    value: JsonValue,
    lessons: Sequence[AddedLesson],
    subject: CosineLimits,
) -> Doubt | None:
    """Gives the reason, if any, why memory should not vouch for this value of a part."""
    wording, labels = task.wording, job.labels.get(part)
    # A label is backed by the cases that have it, and any other value by the nearest.
    backing = [case for case in task.graded if not labels or case.has(part, value)]
    if not backing or len(wording.text) > LONGEST_TEXT:
        return "unlike"
    names = [labels.spoken(one) for one in labels.labels(value)] if labels else []
    if any(overrules(lesson, wording, backing[0], names) for lesson in lessons):
        return "lesson"
    if labels and has_changed(task, part, value):
        return "changed"
    if wording.plain == backing[0].wording.plain:
        return None
    if labels and (doubt := _doubt_of_label(job, task, labels, backing)):
        return doubt
    if differs_in_negation(wording, [case.wording for case in backing[:CIRCLE]]):
        return "negation"
    return "unlike" if task.cosines[0] < subject.unlike_below else None


def _doubt_of_label(
    job: JobSpec, task: Query, part: LabelPart, backing: Sequence[Case]
) -> Doubt | None:
    wording, circle = task.wording, task.graded[:CIRCLE]
    if (job.latin_only and is_non_latin(wording.plain)) or is_unfamiliar(wording, task.graded):
        return "language"
    if is_drowned(wording, backing, circle):
        return "boilerplate"
    limits = _limits(job.instruction, *map(str, part.choices))
    return "amount" if differs_in_amount(wording, part.path, backing, circle, limits) else None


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
    graded = [pair for pair in zip(task.near, task.cosines.tolist(), strict=True) if pair[0].id]
    nearest, best = graded[0]
    if nearest.rejected.get(part, ...) == value and part not in nearest.values:
        return True
    close = [
        case
        for case, cosine in graded
        if cosine >= RIVAL_CLOSENESS * best and (part in case.values or part in case.rejected)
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


def is_unfamiliar(task: Wording, cases: Sequence[Case]) -> bool:
    """Tells whether hardly any of its words are common in the job, as in a rare language."""
    counts: Counter[str] = Counter()
    for case in cases:
        counts.update(task.words & case.wording.words)
        if sum(n > FEW_CASES for n in counts.values()) > FAMILIAR_SHARE * len(task.words):
            return False
    return True


def is_drowned(task: Wording, backing: Sequence[Case], cases: Sequence[Case]) -> bool:
    """Tells whether most of it is text shared with cases, and the rest is not a supporter's."""
    pairs = task.pairs
    enough = max(BOILERPLATE_WORDS, len(pairs) / 2)

    def shares_most(theirs: set[tuple[str, str]]) -> bool:
        return sum(pair in theirs for pair in pairs) >= enough

    if len(pairs) < enough or not any(shares_most(set(c.wording.pairs)) for c in cases[:FEW_CASES]):
        return False
    alike = [(c, theirs) for c in cases if shares_most(theirs := set(c.wording.pairs))]
    own = set(pairs)
    shared = own.intersection(*(theirs for _, theirs in alike))
    overlap, labels = max(
        (len((own & theirs) - shared) / max(len((own | theirs) - shared), 1), case in backing)
        for case, theirs in alike
    )
    return overlap < SAME_REST or not labels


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
    known = [amount for case in backing for amount in case.wording.amounts]
    low, high = min(known, default=0) / 2, max(known, default=0) * 2
    return bool(nearest.amounts) and not all(low <= amount <= high for amount in task.amounts)
