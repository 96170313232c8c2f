"""Which task the running code is working for."""

from contextvars import ContextVar

from evomesh.data import Data
from evomesh.messages.agent import Consultation, Dreaming, Solving
from evomesh.messages.learning import Graded, Regrade
from evomesh.messages.monitoring import ExamAnswer
from evomesh.messages.work import Finished, Step, run_key
from evomesh.records import qualified_id

# A `TaskSpec.key`, or the bare id where the run is not known. Each message is handled in an asyncio
# task of its own, so this is set once and never reset.
current_task: ContextVar[str | None] = ContextVar("current_task", default=None)


def task_of(message: Data) -> str | None:
    match message:
        case Step(spec=spec) | Solving(spec=spec, exam=False):
            return spec.key
        case Finished():
            return run_key(message.tenant, message.result.id, message.run)
        case Graded() | Regrade():
            return message.answered.spec.key
        case Dreaming(graded=graded):
            return task_of(graded)
        case Consultation():
            return message.task
        case ExamAnswer():
            return qualified_id(message.spec.tenant, message.spec.id)
    return None
