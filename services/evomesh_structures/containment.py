"""Keeps the answers of agents that seem to have turned wrong from being returned as sound."""

import asyncio
import contextlib
from collections.abc import Mapping

from evomesh.api.status import ModelAlert
from evomesh.bus import subjects
from evomesh.bus.consumer import UNANSWERED
from evomesh.distrust import answered_by, cut_reason, distrusted
from evomesh.messages.monitoring import SpotCheck, Vetting
from evomesh.messages.work import Accepted, Answered, Team, Teamed
from evomesh.records import AgentStatus
from evomesh.runtime.service import Service
from evomesh.storage.alerts import ALERTS, alert_key
from evomesh.storage.tables import AGENT_STATUSES
from evomesh_structures.agreement import persuader, was_talked_over
from evomesh_structures.outcome import for_new_team

CHECK_SECONDS = 30  # the longest that an answer waits for a spot check


async def contained(service: Service, task: Teamed, answered: Answered) -> Answered | Accepted:
    """Sends the task back for a new team if suspects decided it, or else marks their answer."""
    settings, spec = service.settings, answered.spec
    if answered.assessment is None or not settings.rules.contains_faults:
        return answered
    # A second team must not repeat a tool's effects, nor run out of tokens.
    may_repeat = not (task.passed_over or spec.has_context)
    may_repeat &= settings.acting.isdisjoint(own.model for own in answered.attempts.values())
    may_repeat &= 2 * answered.tokens.total <= settings.limits.task_tokens
    failed = await _vet(service, answered) if may_repeat and task.may_move else ()
    keys = {alert_key(spec.tenant, own.model) for own in answered.attempts.values()}
    statuses, alerts = await asyncio.gather(
        service.reads.some(AGENT_STATUSES, answered.team), service.reads.some(ALERTS, keys)
    )
    suspects = (*failed, *(m for m, one in statuses.items() if one.doubted or one.is_cut_as_wrong))
    if may_repeat and hinges_on(answered, suspects):
        return for_new_team(task).replace(
            tokens=answered.tokens, trace=answered.trace, shown=answered.shown, passed_over=suspects
        )
    return with_distrust(answered, statuses, {one.model: one for one in alerts.values()})


def hinges_on(answered: Answered, suspects: Team) -> bool:
    """Tells whether a suspect took part, and the others alone make no majority for the answer."""
    if not (answered.assessment and answered_by(answered)):
        return False
    heard = {member for member in answered.team if member not in answered.unheard}
    sound = {*answered.assessment.backers} - {*suspects}
    return not heard.isdisjoint(suspects) and 2 * len(sound) <= len(heard)


def with_distrust(
    answered: Answered, statuses: Mapping[str, AgentStatus], alerts: Mapping[str, ModelAlert]
) -> Answered:
    """Marks an answer of an agent that has been cut off, or of models that all fail their cases."""
    members, assessment = answered_by(answered), answered.assessment
    if assessment is None:
        return answered

    def marked(reason: str, accuracy: float | None = None) -> Answered:
        if objection := assessment.review_reason:  # its check's, which memory may yet meet
            reason, accuracy = f"{reason} {objection}", None
        return answered.replace(assessment=distrusted(assessment, reason, accuracy))

    if cut := [one for one in members if one in statuses and statuses[one].is_cut_as_wrong]:
        return marked(cut_reason(cut[0]))
    models = {own.model for member, own in answered.attempts.items() if member in members}
    failing = [
        alert for model, alert in alerts.items() if alert.kind == "wrong" and model in models
    ]
    if failing and len(failing) == len(models):
        best = max(failing, key=lambda alert: alert.accuracy or 0)
        return marked(best.reason, best.accuracy)
    return answered


async def _vet(service: Service, answered: Answered) -> Team:
    """Waits for the spot checks that are running, since talk is how one fault spreads to a team.

    A lone persuader's model is checked first.
    """
    if not (service.settings.watches and was_talked_over(answered)):
        return ()
    vetting = Vetting()
    if member := await persuader(answered):
        model = answered.attempts[member].model
        vetting = Vetting(check=SpotCheck(model=model, tenant=answered.spec.tenant))
    with contextlib.suppress(*UNANSWERED):
        return (await service.bus.ask(subjects.VET, vetting, seconds=CHECK_SECONDS)).agents
    return ()
