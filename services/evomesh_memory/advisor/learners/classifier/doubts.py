"""When memory stands down, whatever its score, because its cases do not speak for a task."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from math import comb

from evomesh.answers.spec.labels import Labels
from evomesh.embeddings.language import is_non_latin
from evomesh.messages.assessment import Doubt
from evomesh_memory.advisor.learners.classifier.cases import Case
from evomesh_memory.advisor.learners.classifier.features import LONGEST_TEXT
from evomesh_memory.advisor.learners.classifier.guess import Neighbourhood
from evomesh_memory.advisor.learners.classifier.wording import Wording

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
    task: Wording,
    answer: Labels,
    near: Neighbourhood,
    *,
    rules: Wording,
    lessons: Sequence[AddedLesson],
    latin_only: bool,
    unlike_below: float,
) -> Doubt | None:
    """Gives the reason, if any, why memory should stand down.

    `rules` is the job's instruction and choices. With `latin_only`, the embedder reads no other
    script.
    """
    graded = [case for case in near.cases if case.id]
    backing = [case for case in graded if case.labels == answer]
    if not backing or len(task.text) > LONGEST_TEXT:
        return "unlike"
    if any(overrules(lesson, task, backing[0]) for lesson in lessons):
        return "lesson"
    if has_changed(answer, near):
        return "changed"
    if task.plain == backing[0].wording.plain:
        return None
    if (latin_only and is_non_latin(task.plain)) or is_unfamiliar(task, graded):
        return "language"
    if is_drowned(task, answer, graded[:CIRCLE]):
        return "boilerplate"
    if differs_in_negation(task, [case.wording for case in backing[:CIRCLE]]):
        return "negation"
    if differs_in_amount(task, backing, graded[:CIRCLE], rules):
        return "amount"
    return "unlike" if near.cosines[0] < unlike_below else None


def overrules(lesson: AddedLesson, task: Wording, supporter: Case) -> bool:
    """Tells whether a lesson is newer than the task's nearest supporter, and may bear on it.

    One that resembles no case may bear on any.
    """
    names_answer = any(
        Wording(label).words <= lesson.wording.words for label in supporter.labels or ()
    )
    return lesson.added > supporter.graded and (
        lesson.cosine >= RELATED_COSINE
        or lesson.reach < TOPICAL_COSINE
        or names_answer
        or bool(lesson.wording.stems & task.stems)
    )


def has_changed(answer: Labels, near: Neighbourhood) -> bool:
    """Tells whether the latest grades nearby go against this answer, too steadily for chance."""
    graded = [pair for pair in zip(near.cases, near.cosines.tolist(), strict=True) if pair[0].id]
    nearest, best = graded[0]
    if nearest.rejected == answer and nearest.labels is None:
        return True
    close = [case for case, cosine in graded if cosine >= RIVAL_CLOSENESS * best]
    for size in (*CIRCLES, len(close)):
        times: dict[Labels | None, list[float]] = defaultdict(list)
        corrections: dict[Labels | None, list[float]] = defaultdict(list)
        for case in close[:size]:
            times[case.labels].append(case.graded)
            if case.rejected == answer:
                corrections[case.labels].append(case.graded)
        backing = times.pop(answer, [])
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


def is_drowned(task: Wording, answer: Labels, cases: Sequence[Case]) -> bool:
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
        (len((own & theirs) - shared) / max(len((own | theirs) - shared), 1), case.labels == answer)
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
    task: Wording, backing: Sequence[Case], circle: Sequence[Case], rules: Wording
) -> bool:
    """Tells whether its numbers could change the answer.

    They could if the rules name one, or if cases that differ only in numbers differ in answer.
    Otherwise they must only lie within the range that the answer is known for.
    """
    nearest = backing[0].wording
    if task.amounts == nearest.amounts:
        return False
    answers: dict[frozenset[str], Labels | None] = {}
    numbered = (case for case in circle if case.wording.amounts and case.labels is not None)
    if rules.amounts or any(
        answers.setdefault(case.wording.words, case.labels) != case.labels for case in numbered
    ):
        return True
    known = [amount for case in backing for amount in case.wording.amounts]
    low, high = min(known, default=0) / 2, max(known, default=0) * 2
    return bool(nearest.amounts) and not all(low <= amount <= high for amount in task.amounts)
