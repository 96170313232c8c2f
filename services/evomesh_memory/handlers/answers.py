"""Weighs a team's answer, before the grader or the sender sees it."""

import logging

from evomesh.api.tasks import TraceEntry
from evomesh.bus import subjects
from evomesh.bus.consumer import OUTAGES
from evomesh.checking import run_check
from evomesh.distrust import answered_by, distrusted
from evomesh.messages.check import FAILED
from evomesh.messages.memory import AssessmentQuery
from evomesh.messages.work import Answered
from evomesh.runtime.service import Service
from evomesh_memory.handlers.advisor import Advisor

OVERRULED = "Memory overrules the team: its graded cases make another answer likelier."

log = logging.getLogger(__name__)


async def assessed(service: Service, advisor: Advisor, answered: Answered) -> Answered:
    """Completes the assessment that the structures service began."""
    spec, begun = answered.spec, answered.assessment
    if begun is None or answered.path == "recall":
        return answered
    query = AssessmentQuery(spec=spec, work=answered.teamwork, backers=begun.backers)
    try:
        found = await advisor.assess(query)
    except OUTAGES:
        raise
    except Exception as error:  # the answer is paid for, and is of use without a confidence
        log.exception("Task %s gets no confidence", spec.id)
        await service.record_dead_letter(subjects.UNASSESSED.pattern, error)
        cause = f"It was not weighed. The memory service failed ({type(error).__name__})."
        return answered.replace(assessment=distrusted(begun, begun.review_reason or cause))
    if spec.check and found.assessment.overruled:
        if not (await run_check(service.bus, spec, found.answer)).passed:
            return answered  # as the team gave it, and with no confidence
        others = (begun.review_reason or "").partition(FAILED)[0]  # since this answer has passed
        begun = begun.replace(review_reason=others.strip() or None)
    remarks = [TraceEntry(kind="remark", text=OVERRULED)] if found.assessment.overruled else []
    weighed = answered.replace(**dict(found), trace=(*answered.trace, *remarks))
    if begun.review_reason and answered_by(weighed):  # its agents are suspect, and it is theirs
        marked = distrusted(found.assessment, begun.review_reason, begun.confidence)
        return weighed.replace(assessment=marked)
    return weighed
