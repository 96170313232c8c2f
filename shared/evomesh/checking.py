"""Has the grader service run a task's `check`, for the services that hold an answer."""

from evomesh.answers.spec.form import AnswerForm
from evomesh.bus import subjects
from evomesh.bus.connection import Bus
from evomesh.bus.consumer import UNANSWERED
from evomesh.distrust import distrusted
from evomesh.kinds.registry import kind_of
from evomesh.messages.check import CheckRequest, CheckResult
from evomesh.messages.work import Answered, TaskSpec
from evomesh.text import CASE_CHARACTERS, clipped

SHOWN_WORDS = 3


async def run_check(bus: Bus, spec: TaskSpec, answer: str) -> CheckResult:
    """It never fails, so that no answer is lost to a check."""
    case = {name: getattr(spec, name) for name in CheckRequest.model_fields.keys() - {"answer"}}
    try:
        return await bus.ask(subjects.CHECK, CheckRequest(**case, answer=answer), seconds=10)
    except UNANSWERED as error:
        return CheckResult(detail=str(error))


def with_check(answered: Answered, check: CheckResult) -> Answered:
    """Marks the answer for review, unless it has passed."""
    if not (answered.assessment and check.objection):
        return answered
    return answered.replace(assessment=distrusted(answered.assessment, check.objection))


def refusal(answer: str, check: CheckResult, form: AnswerForm) -> str:
    """Words a failure for the member who tries next.

    It must know a label or a result, to avoid it. Shown a longer answer, it mostly copies that.
    """
    if check.detail and len(answer.split()) > SHOWN_WORDS and not kind_of(form).is_closed:
        return f"An earlier answer fails a check: {check.detail}"
    why = f"The check says: {check.detail}\n" if check.detail else ""
    shown = clipped(answer, CASE_CHARACTERS)
    return f"This answer fails a check:\n{shown}\n{why}Answer the task in another way."
