"""From a grade or a piece of feedback to what each member earned, and what can be learned."""

from collections.abc import Awaitable, Callable
from statistics import fmean

from evomesh.answers.compare.sameness import same_answer
from evomesh.answers.parse.json_text import parse_json
from evomesh.answers.spec.corrections import right_answers, with_unchecked
from evomesh.answers.spec.key import AnswerKey
from evomesh.errors import UserError
from evomesh.messages.learning import Graded
from evomesh.messages.work import PASSING_REWARD, Answered
from evomesh_grader.dossier import Dossier
from evomesh_grader.graders.grade import Grade

GradeAnswer = Callable[[str, AnswerKey], Awaitable[Grade]]
WORKED = ("math", "code")


async def grade_team(dossier: Dossier, grade: GradeAnswer) -> tuple[Grade, AnswerKey | None]:
    """Also gives the key, unless the user's reward contradicts it."""
    answer, key = dossier.answered.answer, dossier.answer_key
    if answer is None:
        return Grade(reward=0), key
    if key is None or ((key.grader == "judge" or key.is_custom) and dossier.reward is not None):
        return Grade(reward=dossier.reward or 0), key
    by_key = await grade(answer, key)
    if dossier.reward is None:
        return by_key, key
    condemned = dossier.reward < PASSING_REWARD and by_key.reward == 1
    acquitted = dossier.reward == 1 and by_key.credit < PASSING_REWARD
    if condemned or acquitted:
        return Grade(reward=dossier.reward), None
    return Grade(reward=dossier.reward, fields=by_key.fields), key


def accepted_key(answered: Answered) -> AnswerKey | None:
    """An accepted JSON object is a reference for the other answers, but for its free text."""
    answer, form = answered.answer, answered.spec.form
    if answer is None or form.kind != "json" or not isinstance(parse_json(answer), dict):
        return None
    return with_unchecked(AnswerKey(grader="json", references=(answer,)), (), form)


def checked_credit(earned: Grade, key: AnswerKey) -> float | None:
    """What an answer earns on the fields that can be checked. None if there are none."""
    if not (key.unchecked and earned.fields):
        return earned.credit
    fields = {name: right for name, right in earned.fields.items() if name not in key.unchecked}
    return Grade(reward=fmean(fields.values()), fields=fields).credit if fields else None


async def credit_members(
    dossier: Dossier, team: Grade, key: AnswerKey | None, grade: GradeAnswer, *, paper: bool
) -> Graded:
    answered, form = dossier.answered, dossier.answered.spec.form
    # A judge would cost tokens that the result can no longer count.
    free_key = key if key and key.grader != "judge" else None
    marks: dict[str | None, float | None] = {None: 0, answered.answer: team.credit}
    marking_key = free_key or (accepted_key(answered) if team.reward == 1 else None)
    if free_key and free_key.unchecked and dossier.reward is None:  # the same fields for all
        marks[answered.answer] = checked_credit(team, free_key)

    async def mark(answer: str) -> float | None:
        if answered.answer is not None and await same_answer(answer, answered.answer, form):
            return marks[answered.answer]
        if marking_key:
            try:
                return checked_credit(await grade(answer, marking_key), marking_key)
            except UserError:  # the team's grade stands, and says nothing of this member
                return None
        return 0 if team.reward == 1 and form.kind in ("choice", "math") else None

    for answer in (*(attempt.answer for attempt in answered.attempts.values()), answered.recalled):
        if answer is not None and answer not in marks:
            marks[answer] = await mark(answer)
    own = {member: marks[attempt.answer] for member, attempt in answered.attempts.items()}
    unknown = tuple(member for member, reward in own.items() if reward is None)
    known = right_answers(free_key, answered.answer, form) if free_key else ()
    right = [*known, *(a for a in marks if a and marks[a] == 1)]
    critique = " ".join(filter(None, (dossier.comment, _telling_detail(team, key))))
    return Graded(
        answered=answered.replace(unheard=answered.unheard + unknown),
        revision=dossier.revision,
        reward=team.credit,
        own_rewards={member: reward for member, reward in own.items() if reward is not None},
        # Without a key it is known only when convenient, which would bias its record.
        recall_reward=marks[answered.recalled] if free_key and answered.recalled else None,
        commented=bool(dossier.comment) and not paper,
        had_key=free_key is not None,
        correction=right[0] if right and not paper else None,
        critique="" if paper else critique,
        worked=form.kind in WORKED or (key is not None and key.grader in WORKED),
    )


def _telling_detail(grade: Grade, key: AnswerKey | None) -> str:
    """The other graders only say that the answer is not the reference."""
    if key is None or not (key.grader in ("code", "judge") or key.is_custom) or grade.reward == 1:
        return ""
    # A judge's reference may be a rubric, so it is told, and never shown as an answer.
    wanted = [f"The judge looked for: {one}" for one in key.references if key.grader == "judge"]
    return " ".join([grade.detail, *wanted[:1]]).strip()
