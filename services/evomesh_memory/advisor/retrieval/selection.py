"""Chooses what each member's prompt holds: the nearest cases and lessons that fit."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import islice

from evomesh.api.lessons import Case
from evomesh.config.settings import Settings
from evomesh.kinds.answers import as_reply
from evomesh.kinds.registry import kind_of
from evomesh.messages.briefing import PromptMemory
from evomesh.messages.plan import AIDS, Aid
from evomesh.messages.work import TaskSpec
from evomesh_memory.advisor.retrieval.covering import covering_order

OTHER_JOB_PENALTY = 0.15
SAME_TASK_COSINE = 0.95
STANDS_OUT = 0.2  # a case that is this much nearer than the next ones is shown to the whole team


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
    place: int = 0,
) -> PromptMemory:
    """Fills a prompt's memory. A member at a later `place` in its team gets the next nearest cases.

    Even without examples, it shows this task's own correction.
    """
    rules = settings.memory
    if "examples" not in aids:
        matches = list(filter(_corrects_it, matches))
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
    newest: dict[tuple[str, str | None], Match] = {}
    for match in sorted(matches, key=lambda one: _closeness(one, spec), reverse=True):
        newest.setdefault((match.case.prompt, match.case.instruction), match)
    useful = [
        one
        for one in newest.values()
        if not settings.rules.shares_cases
        or one.cosine >= rules.related_cosine
        or (one.case.steps and one.same_job)
        or as_reply(one.case, spec.form) is not None
    ]
    if covers(spec, settings):
        useful = _covering(useful, spec, rules.k, place)
    for match in _turned(useful, spec, place * rules.k) if place else useful:
        if len(shown) == rules.k:
            break
        if fits(len(match.case.prompt + match.case.steps + match.case.answer)):
            shown[match.id] = match.case
    return PromptMemory(
        advice=tuple(texts.values()),
        cases=tuple(shown.values()),
        as_examples=settings.rules.shares_cases,
        lessons=(*texts, *shown),
    )


def covers(spec: TaskSpec, settings: Settings) -> bool:
    """Tells whether cases are chosen to cover the task. A label is not put together from parts."""
    is_wanted = settings.memory.retrieval == "covering" and settings.rules.shares_cases
    return is_wanted and settings.memory.k > 1 and not kind_of(spec.form).is_closed


def _covering(ranked: Sequence[Match], spec: TaskSpec, k: int, place: int) -> list[Match]:
    """Reorders as many cases as this member and those before it are shown."""
    texts, closeness = [one.case.prompt for one in ranked], [_closeness(m, spec)[1] for m in ranked]
    chosen = list(islice(covering_order(spec.prompt, texts, closeness, k), (place + 1) * k))
    return [ranked[n] for n in dict.fromkeys((*chosen, *range(len(ranked))))]


def _turned(ranked: Sequence[Match], spec: TaskSpec, taken: int) -> list[Match]:
    """Puts last the cases that earlier members have, except those that no other can replace."""
    bar = ranked[taken].cosine + STANDS_OUT if taken < len(ranked) else -1
    own = [
        one
        for one in ranked[:taken]
        if one.cosine > bar or _corrects_it(one) or one.case.prompt == spec.prompt
    ]
    return [*own, *(one for one in (*ranked[taken:], *ranked[:taken]) if one not in own)]


def _corrects_it(match: Match) -> bool:
    return match.id.startswith("c") and match.cosine >= SAME_TASK_COSINE


def _closeness(match: Match, spec: TaskSpec) -> tuple[bool, float]:
    """Puts the task's own text first, since an embedder may not tell it from others."""
    is_repeat = match.same_job and match.case.prompt == spec.prompt
    return is_repeat, match.cosine - (0 if match.same_job else OTHER_JOB_PENALTY)
