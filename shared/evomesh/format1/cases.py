"""Puts a graded case together from the lessons and LeadLearn's record that its task left."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from evomesh.answers.spec.form import AnswerForm
from evomesh.api.lessons import Case, Record
from evomesh.exports import ExportedCase, salted
from evomesh.format1.archive import OldLesson, Precedent
from evomesh.messages.work import Attempt, Scores, TaskSpec, Teamwork
from evomesh.records import Vector

NOT_KEPT = "(The text of this task was not kept.)"
UNKNOWN_FORM = AnswerForm(kind="text")
UNKNOWN_NICHE = "general"


@dataclass
class Remains:
    """All that the tables hold of one task."""

    lessons: list[OldLesson] = field(default_factory=list)
    precedent: Precedent | None = None
    time: float = 0
    vector: Vector | None = None


def case_of(
    uid: str, remains: Remains, holders: Mapping[str, Collection[str]], salt: str
) -> ExportedCase:
    """`holders` is by the id of a lesson."""
    lessons, precedent = remains.lessons, remains.precedent
    sources = [lesson.source for lesson in lessons]
    refs = [*sources, *([precedent.source] if precedent and precedent.source else ())]
    shown = [lesson.case for lesson in lessons if lesson.case]
    prompt = shown[0].prompt if shown else precedent and precedent.prompt
    niches = (*(lesson.niche for lesson in lessons), precedent.niche if precedent else None)
    spec = bare_spec(uid, refs[0].task if refs else None, next(filter(None, niches), None))
    if prompt:
        instruction = shown[0].instruction if shown else None
        spec = spec.replace(prompt=prompt, instruction=instruction, has_context=False)
    own = {agent: one.case for one in lessons if one.case for agent in holders[one.id]}
    label = shown[0].answer if len(set(shown)) == 1 and shown[0].right else None
    scores = Scores(
        reward=_reward(remains, shown),
        own_rewards={} if label else {agent: float(case.right) for agent, case in own.items()},
        had_key=label is not None,
        correction=label,
        worked=any(case.worked for case in shown),
    )
    work = Teamwork(
        team=next((source.agents for source in sources if not source.dreamt), ()),
        structure=precedent.structure if precedent else "unknown",
        answer=shown[0].answer if shown and (label is None or scores.reward == 1) else None,
        attempts={} if label else {agent: Attempt(answer=own[agent].answer) for agent in own},
        team_profile=precedent.team_profile if precedent else (),
        team_tokens=precedent.tokens if precedent else 0,
    )
    return ExportedCase(
        spec=spec.replace(submitted=remains.time, vector=remains.vector),
        tags=salted_tags((tag for ref in refs for tag in ref.tags), salt),
        teamwork=work,
        scores=scores,
        source="reference",
        given=remains.time,
        holders=tuple(sorted(own)),
        uses=sum((lesson.record for lesson in lessons if lesson.is_bare_case), Record()),
    )


def bare_spec(uid: str, task_id: str | None, niche: str | None) -> TaskSpec:
    """Stands for a task whose text is gone, so that `forget` still finds what was made from it."""
    return TaskSpec(
        id=task_id or uid,
        case=uid,
        submitted=0,
        prompt=NOT_KEPT,
        niche=niche or UNKNOWN_NICHE,
        form=UNKNOWN_FORM,
        has_context=True,
    )


def salted_tags(digests: Iterable[str], salt: str) -> tuple[str, ...]:
    return tuple(sorted({f"{salt}:{salted(salt, digest)}" for digest in digests}))


def _reward(remains: Remains, shown: Collection[Case]) -> float:
    """Only LeadLearn kept the number. Otherwise, a task that taught a lesson had gone wrong."""
    if remains.precedent:
        return remains.precedent.reward
    if any(lesson.kind != "experience" for lesson in remains.lessons):
        return 0
    return float(any(case.right for case in shown))
