"""What an agent remembers when it meets a task."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from evomesh.api.lessons import Case
from evomesh.config.method import PathSettings
from evomesh.config.settings import Settings
from evomesh.lessons import is_kind, origin_of
from evomesh.messages.agent import Solving
from evomesh.messages.work import TaskSpec
from evomesh.records import Bucket, Lesson
from evomesh.storage import tables
from evomesh.text import CASE_CHARACTERS, clipped
from evomesh_agents.memory.choice_names import NearName
from evomesh_agents.memory.store import MemoryStore
from evomesh_agents.prompting import Remembered, as_reply

OTHER_INSTRUCTION_PENALTY = 0.15
SPARES = 4  # times k are read, since some will not fit the task


@dataclass(frozen=True)
class Match:
    lesson: Lesson
    cosine: float


async def retrieve(
    memory: MemoryStore, agent: str, work: Solving, settings: Settings
) -> Remembered:
    spec = work.spec
    if spec.vector is None:
        return Remembered()
    names = [tables.bucket_name(agent, niche) for niche in (spec.niche, None)]
    buckets = await tables.BUCKETS.some(memory.redis, names)
    here, everywhere = (buckets.get(name, Bucket()).lessons for name in names)
    if work.borrowed is not None:
        lent = (await tables.LESSONS.some(memory.redis, work.borrowed)).values()
        here = tuple(lesson.id for lesson in lent if lesson.niche)
        everywhere = tuple(lesson.id for lesson in lent if not lesson.niche)
    nearest = await memory.index.nearest(spec.vector, [*here, *everywhere])
    if settings.memory.retrieval == "random":
        nearest = at_random(nearest, Random(f"{settings.seed} {spec.prompt}"))
    local, k = set(here), settings.memory.k
    # Each kind has places of its own, or near cases would crowd out the principles.
    groups = [
        [n for n in nearest if is_kind(n[0], "experience", "correction", "principle")][
            : SPARES * max(k, 1)
        ],
        [n for n in nearest if n[0] in local and is_kind(n[0], "principle", "added")][:k],
        [n for n in nearest if n[0] not in local][:k],
    ]
    lessons = await tables.LESSONS.some(memory.redis, {one for group in groups for one, _ in group})
    cases, principles, insights = (
        [Match(lessons[one], cosine) for one, cosine in group if one in lessons] for group in groups
    )
    name = None
    if cases and settings.recall and not settings.paper:
        name = await memory.names.nearest(spec.vector, spec.form.choices)
    return recollect(spec, cases, [*principles, *insights], settings, name)


def at_random(nearest: Sequence[tuple[str, float]], dice: Random) -> list[tuple[str, float]]:
    """A control for retrieval. All count as equally near, so that no later ranking restores it."""
    return [(one, 1.0) for one, _ in dice.sample(nearest, len(nearest))]


def recollect(
    spec: TaskSpec,
    cases: Sequence[Match],
    advice: Sequence[Match],
    settings: Settings,
    name: NearName | None = None,
) -> Remembered:
    """The top k of each, as far as the prompt has room."""
    rules = settings.memory
    examples: list[Case] = []
    notes: list[Case] = []
    texts: list[str] = []
    used: dict[str, None] = {}
    room = rules.prompt_characters

    def fits(lesson: Lesson, size: int) -> bool:
        nonlocal room
        if size > room:
            return False
        room -= size
        used[lesson.id] = None
        return True

    def add_advice(matches: Sequence[Match]) -> None:
        for match in matches:
            if match.lesson.text not in texts and fits(match.lesson, len(match.lesson.text)):
                texts.append(match.lesson.text)

    add_advice([match for match in advice if match.lesson.kind == "added"])
    held_back = room // 2  # for cases, so that neither kind can crowd the other out
    room -= held_back
    add_advice(advice)
    room += held_back
    ranked = _rank_cases(spec, cases)
    for match, case in ranked:
        shows_the_way = not settings.paper and as_reply(case, spec.form) is not None
        related = shows_the_way or settings.paper or match.cosine >= rules.related_cosine
        size = len(case.prompt) + len(case.answer)
        if related and len(examples) + len(notes) < rules.k and fits(match.lesson, size):
            (examples if shows_the_way else notes).append(case)
    guess = next(iter(spec.form.choices), None) if settings.paths.recall_only else None
    return Remembered(
        advice=tuple(texts),
        notes=tuple(notes),
        examples=tuple(reversed(examples)),  # the nearest stands next to the task
        lessons=tuple(used),
        recalled=recall(spec, ranked, name, settings.paths) or guess,
    )


def recall(
    spec: TaskSpec, ranked: Sequence[tuple[Match, Case]], name: NearName | None, rules: PathSettings
) -> str | None:
    """The answer of the nearest graded case that asked the same thing.

    Unless that case is close, a choice whose name is nearer still takes its place.
    """
    for match, case in () if spec.earlier_turns else ranked:
        usable = case.right and case.answer in spec.form.choices and _same_instruction(case, spec)
        if usable and match.cosine >= rules.recall_cosine:
            if name and match.cosine < min(name.cosine, rules.close_cosine):
                return name.choice
            return case.answer
    return None


def _rank_cases(spec: TaskSpec, matches: Sequence[Match]) -> list[tuple[Match, Case]]:
    one_a_task: dict[str, tuple[Match, Case]] = {}
    for match in matches:
        if case := match.lesson.case:
            one_a_task.setdefault(origin_of(match.lesson.id), (match, case))

    def closeness(found: tuple[Match, Case]) -> float:
        match, case = found
        return match.cosine - (0 if _same_instruction(case, spec) else OTHER_INSTRUCTION_PENALTY)

    return sorted(one_a_task.values(), key=closeness, reverse=True)


def _same_instruction(case: Case, spec: TaskSpec) -> bool:
    return (case.instruction or "") == clipped(spec.instruction or "", CASE_CHARACTERS)
