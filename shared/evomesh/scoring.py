"""Turns an answer and its evidence into a result and scores, for memory and the grader alike."""

import logging
from collections.abc import Awaitable, Callable
from functools import partial

from evomesh.credit import GradeAnswer, credit_members, grade_team
from evomesh.distrust import with_grade
from evomesh.errors import UserError
from evomesh.messages.learning import Evidence, Regrade, Regraded
from evomesh.messages.work import Answered, Scores
from evomesh.runtime.service import Service
from evomesh.task import Result

log = logging.getLogger(__name__)


async def grade_result(
    service: Service, answered: Answered, evidence: Evidence, grade: GradeAnswer
) -> tuple[Result, Callable[[], Awaitable[Scores]] | None]:
    """Grades the team's answer, and gives a way to score the members', unless it cannot."""
    spec, result, rules = answered.spec, answered.ungraded, service.settings.rules
    if evidence.key and evidence.feedback.reward is None:
        result = result.replace(grader=evidence.key.grader)
    try:
        team, key = await grade_team(answered.answer, evidence, grade)
    except UserError as error:
        return result.replace(error=str(error)), None
    if result.status == "done":
        result = with_grade(result, team.reward, team.fields).charged(team.tokens)
    await service.bus.emit(
        "graded", spec.tenant, task=spec.id, niche=spec.niche, reward=team.reward
    )
    log.info("Task %s earns %g", spec.id, team.reward)
    return result, partial(
        credit_members,
        answered,
        evidence.feedback,
        team,
        key,
        grade,
        sees_references=rules.sees_references,
    )


async def regraded(service: Service, regrade: Regrade, grade: GradeAnswer) -> Regraded:
    result, score = await grade_result(service, regrade.answered, regrade.evidence, grade)
    return Regraded(grade=regrade.grade, result=result, scores=await score() if score else None)
