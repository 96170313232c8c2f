"""What memory takes in, and what it lets go."""

from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher
from statistics import fmean

from evomesh.api.lessons import Record
from evomesh.config.method import MemorySettings
from evomesh.lessons import case_of, is_kind, make_lesson, source_of
from evomesh.messages.learning import Graded
from evomesh.messages.work import PASSING_REWARD
from evomesh.records import AgentStatus, Baseline, Lesson

BASELINE_STEP = 0.05
SAME_WORDS = 0.9


def experiences(graded: Graded) -> dict[str, Lesson]:
    """Each member's: the right answer if it is known, or else its own and how that went."""
    answered, found = graded.answered, {}
    source = source_of(answered.spec, answered.team)
    for member, reward in graded.rewards.items():
        own = answered.attempts[member].answer if member in answered.attempts else answered.answer
        if graded.correction is not None:
            case = case_of(graded, graded.correction)
        elif own is not None:
            case = case_of(graded, own, right=reward >= PASSING_REWARD)
        else:
            continue
        found[member] = make_lesson("experience", answered.spec.niche, source, case=case)
    return found


def adds_nothing_to(new: Lesson, held: Lesson) -> bool:
    """Of two whose cosine marks them as duplicates. Like cases with unlike answers are not."""
    if is_kind(new.id, "experience") != is_kind(held.id, "experience"):
        return False
    if new.case and held.case:
        same_task = new.case.prompt == held.case.prompt or not is_kind(new.id, "experience")
        same_answer = new.case.replace(prompt="") == held.case.replace(prompt="")
        return same_task and same_answer and (not new.text or _much_the_same(new.text, held.text))
    return new.case == held.case


def overrules(new: Lesson, held: Lesson) -> bool:
    """The same task now has another right answer."""
    if not (new.case and held.case and new.case.right):
        return False
    same_task = (new.case.prompt, new.case.instruction) == (held.case.prompt, held.case.instruction)
    return same_task and (new.case.answer == held.case.answer) != held.case.right


def within_capacity(bucket: Sequence[str], capacity: int) -> list[str]:
    """The oldest go. Experiences and lessons are counted apart, and the operator's all stay."""
    experienced = [one for one in bucket if is_kind(one, "experience")]
    taught = [one for one in bucket if not is_kind(one, "experience", "added")]
    evicted = {*experienced[:-capacity], *taught[:-capacity]}
    return [one for one in bucket if one not in evicted]


def rewards_by_lesson(graded: Graded) -> dict[str, float]:
    """For each lesson that was in a prompt, what its readers earned."""
    earned: dict[str, list[float]] = {}
    for member, reward in graded.rewards.items():
        for lesson in graded.answered.lessons_used.get(member, ()):
            earned.setdefault(lesson, []).append(reward)
    return {lesson: fmean(rewards) for lesson, rewards in earned.items()}


def record_use(record: Record, reward: float, baseline: float) -> Record:
    return Record(
        uses=record.uses + 1, earned=record.earned + reward, expected=record.expected + baseline
    )


def withdraw_use(record: Record, reward: float, baseline: float) -> Record:
    return Record(
        uses=max(0, record.uses - 1),
        earned=max(0, record.earned - reward),
        expected=max(0, record.expected - baseline),
    )


def amend_baseline(old: Baseline, change: float) -> Baseline:
    step = max(BASELINE_STEP, 1 / max(1, old.tasks))
    return old.replace(reward=min(1, max(0, old.reward + step * change)))


def update_baseline(old: Baseline, reward: float) -> Baseline:
    step = max(BASELINE_STEP, 1 / (old.tasks + 1))
    return Baseline(reward=old.reward + step * (reward - old.reward), tasks=old.tasks + 1)


def is_harmful(lesson_id: str, record: Record, rules: MemorySettings) -> bool:
    """Its readers earned under half of the usual, and not by luck. An added one is not judged."""
    short = record.expected - record.earned >= rules.harm_shortfall
    return short and record.earned < record.expected / 2 and not is_kind(lesson_id, "added")


def is_recalled(lesson: Lesson, agent: str, since: float) -> bool:
    """Only words that a faulty agent wrote. Cases come from references, and stay."""
    return lesson.source.dreamt and agent in lesson.source.agents and lesson.source.time >= since


def is_tainted(lesson: Lesson, statuses: Mapping[str, AgentStatus]) -> bool:
    faults = {agent: s.isolation for agent, s in statuses.items() if s.isolation}
    return any(
        is_recalled(lesson, a, fault.since) for a, fault in faults.items() if not fault.drill
    )


def _much_the_same(one: str, other: str) -> bool:
    """A case's vector says nothing of the text beside it."""
    return SequenceMatcher(None, one.split(), other.split()).ratio() >= SAME_WORDS
