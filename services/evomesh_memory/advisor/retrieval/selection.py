"""Chooses what each member's prompt holds: the nearest cases and lessons that fit."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from evomesh.api.lessons import Case
from evomesh.config.settings import Settings
from evomesh.kinds.answers import as_reply
from evomesh.messages.briefing import PromptMemory
from evomesh.messages.plan import AIDS, Aid
from evomesh.messages.work import TaskSpec

OTHER_JOB_PENALTY = 0.15
SAME_TASK_COSINE = 0.95


@dataclass(frozen=True)
class Advice:
    id: str
    text: str
    added: bool  # the operator's own


@dataclass(frozen=True)
class Match:
    id: str
    case: Case
    cosine: float
    same_job: bool


def select_memory(
    spec: TaskSpec,
    matches: Sequence[Match],
    advice: Sequence[Advice],
    settings: Settings,
    aids: Collection[Aid] = AIDS,
) -> PromptMemory:
    """Fills a prompt's memory.

    Even without examples, it shows this task's own correction.
    """
    rules = settings.memory
    if "examples" not in aids:
        corrections = (one for one in matches if one.id.startswith("c"))
        matches = [one for one in corrections if one.cosine >= SAME_TASK_COSINE]
    texts: dict[str, str] = {}
    shown: dict[str, Case] = {}
    room = rules.prompt_characters

    def fits(size: int, held_back: int = 0) -> bool:
        nonlocal room
        if size > room - held_back:
            return False
        room -= size
        return True

    for one in advice:
        if one.added and one.text not in texts.values() and fits(len(one.text)):
            texts[one.id] = one.text
    for_cases = room // 2  # so that neither kind can crowd the other out
    for one in advice:
        if one.text not in texts.values() and fits(len(one.text), for_cases):
            texts[one.id] = one.text
    asked: set[tuple[str, str | None]] = set()
    for match in sorted(matches, key=lambda one: _closeness(one, spec), reverse=True):
        case = match.case
        if (case.prompt, case.instruction) in asked:  # a newer answer to it has come first
            continue
        asked.add((case.prompt, case.instruction))
        is_related = not settings.rules.shares_cases or match.cosine >= rules.related_cosine
        is_useful = (
            is_related or (case.steps and match.same_job) or as_reply(case, spec.form) is not None
        )
        if is_useful and len(shown) < rules.k and fits(len(case.prompt + case.steps + case.answer)):
            shown[match.id] = case
    return PromptMemory(
        advice=tuple(texts.values()),
        cases=tuple(shown.values()),
        as_examples=settings.rules.shares_cases,
        lessons=(*texts, *shown),
    )


def _closeness(match: Match, spec: TaskSpec) -> tuple[bool, float]:
    """Puts the task's own text first, since an embedder may not tell it from others."""
    is_repeat = match.same_job and match.case.prompt == spec.prompt
    return is_repeat, match.cosine - (0 if match.same_job else OTHER_JOB_PENALTY)
