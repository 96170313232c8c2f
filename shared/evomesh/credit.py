"""From a grade or a piece of feedback to what each member earned, and what can be learned."""

from collections.abc import Awaitable, Callable
from statistics import fmean

from evomesh.answers.compare.fields import has_fields, part_of
from evomesh.answers.parse.json_text import parse_json
from evomesh.answers.spec.form import AnswerForm
from evomesh.answers.spec.grade import Grade
from evomesh.answers.spec.key import AnswerKey
from evomesh.errors import UserError
from evomesh.grading.corrections import right_answers, with_unchecked
from evomesh.kinds.answers import same_answer
from evomesh.kinds.registry import kind_of
from evomesh.messages.agent import Note
from evomesh.messages.learning import CheckedFeedback, Evidence
from evomesh.messages.work import PASSING_REWARD, Answered, Scores
from evomesh.structures.tally import vote_groups

GradeAnswer = Callable[[str, AnswerKey], Awaitable[Grade]]


async def grade_team(
    answer: str | None, evidence: Evidence, grade: GradeAnswer
) -> tuple[Grade, AnswerKey | None]:
    """Grades the team's answer. Also gives the key, unless the user's reward contradicts it."""
    key, stated = evidence.key, evidence.feedback.reward
    if answer is None:
        return Grade(reward=0), key
    if key is None or ((key.grader == "judge" or key.is_custom) and stated is not None):
        return Grade(reward=stated or 0), key
    by_key = await grade(answer, key)
    if stated is None:
        return by_key, key
    condemned = stated < PASSING_REWARD and by_key.reward == 1
    acquitted = stated == 1 and by_key.credit < PASSING_REWARD
    if condemned or acquitted:
        return Grade(reward=stated), None
    return Grade(reward=stated, fields=by_key.fields), key


def accepted_key(answer: str | None, form: AnswerForm) -> AnswerKey | None:
    """Makes an accepted object or table the key for the other answers, but for its free text."""
    if answer is None or not kind_of(form).is_json or not has_fields(parse_json(answer)):
        return None
    return with_unchecked(AnswerKey(grader="json", references=(answer,)), (), form)


def checked_credit(earned: Grade, key: AnswerKey) -> float | None:
    """Gives what an answer earns on the fields that can be checked, or None if there are none."""
    if not (key.unchecked and earned.fields):
        return earned.credit
    free = set(key.unchecked)  # an older key names a whole table
    fields = {n: right for n, right in earned.fields.items() if free.isdisjoint((n, part_of(n)))}
    return Grade(reward=fmean(fields.values()), fields=fields).credit if fields else None


async def credit_members(
    answered: Answered,
    feedback: CheckedFeedback,
    team: Grade,
    key: AnswerKey | None,
    grade: GradeAnswer,
    *,
    sees_references: bool,
) -> Scores:
    form = answered.spec.form
    # A judge would cost tokens that the result can no longer count.
    free_key = key if key and key.grader != "judge" else None
    credits: dict[str | None, float | None] = {None: 0, answered.answer: team.credit}
    members_key = free_key or (accepted_key(answered.answer, form) if team.reward == 1 else None)
    if free_key and free_key.unchecked and feedback.reward is None:  # the same fields for all
        credits[answered.answer] = checked_credit(team, free_key)

    async def credit_of(answer: str) -> float | None:
        if answered.answer is not None and await same_answer(answer, answered.answer, form):
            return credits[answered.answer]
        if members_key:
            try:
                return checked_credit(await grade(answer, members_key), members_key)
            except UserError:  # the team's grade stands, and says nothing of this member
                return None
        return 0 if team.reward == 1 and kind_of(form).has_one_answer else None

    overruled = answered.assessment.overruled if answered.assessment else None
    for answer in (*(attempt.answer for attempt in answered.attempts.values()), overruled):
        if answer is not None and answer not in credits:
            credits[answer] = await credit_of(answer)
    own = {member: credits[attempt.answer] for member, attempt in answered.attempts.items()}
    unknown = tuple(member for member, reward in own.items() if reward is None)
    known = right_answers(free_key, answered.answer, form) if free_key else ()
    right = [*known, *(a for a in credits if a and credits[a] == 1)]
    used_tools = answered.spec.used_tools  # so a grader's words may quote a result
    detail = "" if used_tools else _telling_detail(team, key)
    critique = " ".join(filter(None, (feedback.comment, detail)))
    stated = feedback.stated or (free_key.references[0] if free_key and known else None)
    notes = {m: Note(answer=own.answer, check=own.check) for m, own in answered.attempts.items()}
    groups = await vote_groups(list(notes.values()), form)
    return Scores(
        groups={m: n for n, group in enumerate(groups) for m in notes if notes[m] in group},
        unscored=unknown,
        reward=team.credit,
        fields=team.fields,
        own_rewards={member: reward for member, reward in own.items() if reward is not None},
        team_reward=credits[overruled] if overruled else None,
        commented=bool(feedback.comment) and sees_references,
        had_key=free_key is not None,
        correction=right[0] if right and sees_references else None,
        stated=stated if used_tools and known and sees_references else None,
        critique=critique if sees_references else "",
        worked=kind_of(form).is_worked or (key is not None and key.grader in ("math", "code")),
    )


def _telling_detail(grade: Grade, key: AnswerKey | None) -> str:
    """Gives a test's, a judge's or a custom grader's reason. The others' would teach nothing."""
    if key is None or not (key.grader in ("code", "judge") or key.is_custom) or grade.reward == 1:
        return ""
    # A judge's reference may be a rubric, so it is told, and never shown as an answer.
    wanted = [f"The judge looked for: {one}" for one in key.references if key.grader == "judge"]
    return " ".join([grade.detail, *wanted[:1]]).strip()
