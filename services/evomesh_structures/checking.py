"""Passes a task on when its answer fails its check, and keeps the record of all who tried."""

from collections.abc import Mapping

from evomesh.api.tasks import TraceEntry
from evomesh.checking import refusal, run_check, with_check
from evomesh.messages.agent import Report
from evomesh.messages.assessment import Guess
from evomesh.messages.check import CheckResult
from evomesh.messages.work import TEAM_SIZE, Accepted, Answered, Teamed, Teamwork
from evomesh.runtime.service import Service
from evomesh_structures.agreement import with_backers
from evomesh_structures.outcome import for_new_team


async def checked(
    service: Service, task: Teamed, answered: Answered, reports: Mapping[str, Report], guess: Guess
) -> Answered | Accepted:
    """Gives the answer with its check's word on it, or the task for the next member."""
    spec, answer = answered.spec, answered.answer
    if answer is None:
        return task.last_resort(answered) or answered
    own = (one.own.check for one in reports.values() if one.own and one.own.answer == answer)
    check = next(filter(None, own), None) or await _check_anew(service, answered, answer)
    if task.refused and task.path == "solo":
        answered = answered.replace(**dict(_joined(task.refused, answered.teamwork)))
    answered = with_check(await with_backers(answered, guess), check)
    has_changed = any(report.has_changed for report in reports.values())
    has_room = answered.tokens.total + answered.team_tokens <= service.settings.limits.task_tokens
    if not check.failed or has_changed or not has_room or len(task.refusals) + 1 >= TEAM_SIZE:
        return answered
    remark = TraceEntry(kind="remark", text="The answer fails its check, so another member tries.")
    return for_new_team(task).replace(
        spec=spec,
        tokens=answered.tokens,
        trace=(*answered.trace, remark),
        shown=answered.shown,
        passed_over=(*task.passed_over, *answered.attempts),
        actors=(),
        refused=answered.teamwork,
        refusals=(*task.refusals, refusal(answer, check, spec.form)),
    )


async def _check_anew(service: Service, answered: Answered, answer: str) -> CheckResult:
    """Checks an answer that no member gave at first. Only members know what a tool returned."""
    check = await run_check(service.bus, answered.spec, answer)
    return check.replace(may_keep=check.passed is None or not answered.spec.has_context)


def _joined(earlier: Teamwork, latest: Teamwork) -> Teamwork:
    """Seats the latest member behind the earlier ones, so that each is credited with its own.

    The plan stays the first, since who is asked only after a failure is no fair sample.
    """
    is_new = latest.team[0] not in earlier.team
    return latest.replace(
        team=earlier.team + latest.team * is_new,
        team_profile=earlier.team_profile + latest.team_profile * is_new,
        path="team",
        plan=earlier.plan,
        structure=earlier.structure if earlier.path == "team" else "cascade",
        attempts=earlier.attempts | latest.attempts,
        unheard=tuple(one for one in earlier.unheard if one not in latest.team),
        lessons_used=earlier.lessons_used | latest.lessons_used,
        team_tokens=earlier.team_tokens + latest.team_tokens,
    )
