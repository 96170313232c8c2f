"""Reads feedback against the task that it is about."""

from evomesh.answers.spec.key import AnswerKey
from evomesh.errors import Conflict
from evomesh.grading.corrections import whole_correction, with_unchecked
from evomesh.grading.expectation import answer_key
from evomesh.kinds.registry import kind_of
from evomesh.messages.learning import CheckedFeedback
from evomesh.messages.requests import FeedbackRequest
from evomesh.messages.work import TaskSpec
from evomesh.task import Feedback, GraderName, Result, Task
from evomesh_memory.database.rows import ANSWERED, spec_of
from evomesh_memory.database.schema import cases
from evomesh_memory.database.transaction import Reader, Row, Writer
from evomesh_memory.ledger.feedback.storing import store_feedback
from evomesh_memory.ledger.queries import current_case

_NEEDED = (*ANSWERED, cases.c.pk, cases.c.tenant, cases.c.grader, cases.c.key)


def check_feedback(db: Reader, request: FeedbackRequest) -> Result:
    case, _ = _read(db, request)
    return case.result


def take_feedback(db: Writer, request: FeedbackRequest) -> Result:
    """Stores the feedback, and gives the result as it stood before."""
    case, checked = _read(db, request)
    store_feedback(db, case, checked, request.given, request.feedback.batch, request.given_by)
    return case.result


def read_feedback(
    feedback: Feedback,
    spec: TaskSpec,
    answer: str | None,
    grader: GraderName | None,
    own_key: AnswerKey | None,
) -> CheckedFeedback:
    """Reads a late reference just as it would have been read in the task."""
    key = None
    if feedback.reference is not None and kind_of(spec.form).is_program:
        # A corrected program is no test, but it is a right answer to learn from.
        corrected = Task(prompt=spec.prompt, reference=feedback.reference).references
        tests = own_key.tests if own_key else ()
        key = AnswerKey(grader="code" if tests else "exact", references=corrected, tests=tests)
    elif feedback.reference is not None:
        own = own_key.references if own_key and own_key.grader == "json" else ()
        task = Task(
            prompt=spec.prompt,
            reference=whole_correction(feedback.reference, answer, spec.form, grader, own),
            grader=grader,
            choices=spec.form.choices,
            json_schema=spec.form.json_schema,
            tools=spec.form.tools,
        )
        if key := answer_key(task):
            key = with_unchecked(key, (feedback.reference, *own), spec.form)
    checked = CheckedFeedback(reward=feedback.reward, key=key, comment=feedback.comment)
    if key and spec.used_tools:  # the key may have been completed from the answer
        said = Task(prompt="?", reference=feedback.reference, json_schema=spec.form.json_schema)
        return checked.replace(stated=next(iter(said.references), None))
    return checked


def _read(db: Reader, request: FeedbackRequest) -> tuple[Row, CheckedFeedback]:
    case = current_case(db, request.tenant, request.id, *_NEEDED)
    if (status := case.result.status) != "done":
        raise Conflict(f"Task {request.id} is {status}, so it has no answer to judge.")
    if case.result.erased:
        raise Conflict(f"Task {request.id} has no answer to judge, since `forget` erased it.")
    answer = case.result.answer
    return case, read_feedback(request.feedback, spec_of(case), answer, case.grader, case.key)
