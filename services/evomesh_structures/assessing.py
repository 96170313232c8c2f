"""Has memory weigh a team's answer, before the grader or the sender sees it."""

import logging

from evomesh.answers.compare.sameness import same_answer
from evomesh.api.tasks import TraceEntry
from evomesh.bus import subjects
from evomesh.errors import RemoteError
from evomesh.messages.assessment import Assessment
from evomesh.messages.memory import AssessmentQuery
from evomesh.messages.work import Answered
from evomesh.runtime.service import Service

OVERRULED = "Memory overrules the team: its graded cases make another answer likelier."

log = logging.getLogger(__name__)


async def assessed(service: Service, answered: Answered) -> Answered:
    spec, answer = answered.spec, answered.answer
    if answer is None or answered.assessment or spec.drill:
        return answered
    backers = [
        member
        for member, own in answered.attempts.items()
        if own.answer is not None and await same_answer(answer, own.answer, spec.form)
    ]
    query = AssessmentQuery(spec=spec, work=answered.teamwork, backers=tuple(backers))
    try:
        found = await service.bus.ask(subjects.ASSESS, query, seconds=30)
    except RemoteError as error:  # the answer is paid for, and is of use without a confidence
        log.warning("Task %s gets no confidence: %s", spec.id, error)
        await service.record_dead_letter(subjects.ASSESS.pattern, error)
        unweighed = Assessment(backers=query.backers, review_reason=f"It was not weighed. {error}")
        return answered.replace(assessment=unweighed)
    remarks = [TraceEntry(kind="remark", text=OVERRULED)] if found.assessment.overruled else []
    return answered.replace(**dict(found), trace=(*answered.trace, *remarks))
