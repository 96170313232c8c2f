"""Has memory weigh a team's answer, before the grader or the sender sees it."""

from evomesh.answers.compare.sameness import same_answer
from evomesh.api.tasks import TraceEntry
from evomesh.bus import subjects
from evomesh.bus.connection import Bus
from evomesh.messages.memory import AssessmentQuery
from evomesh.messages.work import Answered

OVERRULED = "Memory overrules the team: its graded cases make another answer likelier."


async def assessed(bus: Bus, answered: Answered) -> Answered:
    spec, answer = answered.spec, answered.answer
    if answer is None or answered.assessment or spec.drill:
        return answered
    backers = [
        member
        for member, own in answered.attempts.items()
        if own.answer is not None and await same_answer(answer, own.answer, spec.form)
    ]
    query = AssessmentQuery(spec=spec, work=answered.teamwork, backers=tuple(backers))
    found = await bus.ask(subjects.ASSESS, query, seconds=30)
    remarks = [TraceEntry(kind="remark", text=OVERRULED)] if found.assessment.overruled else []
    return answered.replace(**dict(found), trace=(*answered.trace, *remarks))
