"""A task's record, and the rules by which it changes."""

import hashlib
import json
import time

from evomesh.answers.spec.corrections import whole_correction, with_unchecked
from evomesh.answers.spec.expectation import answer_key
from evomesh.answers.spec.key import AnswerKey
from evomesh.data import Data
from evomesh.errors import Conflict
from evomesh.messages.learning import Verdict
from evomesh.messages.work import Finished, TaskSpec
from evomesh.task import Feedback, GraderName, Result, Task


class TaskRecord(Data):
    digest: str
    spec: TaskSpec
    grader: GraderName | None  # the one that the task named, for a reference that comes later
    result: Result
    revision: int = 0


def needs_a_run(task: Task, known: TaskRecord | None) -> bool:
    """The same id again is the same task. One that failed gets another run."""
    if known is not None and known.digest != _digest(task):
        raise Conflict(f"id: {known.spec.id} already belongs to a different task")
    return known is None or known.result.status == "failed"


def record_submission(task: Task, spec: TaskSpec, known: TaskRecord | None) -> TaskRecord:
    return _queued(_digest(task), spec, task.grader, known)


def record_retry(known: TaskRecord) -> TaskRecord:
    if known.result.status != "failed":
        raise Conflict(
            f"Task {known.spec.id} is {known.result.status}; only a failed one is retried."
        )
    spec = known.spec.replace(submitted=time.time(), waits_for_model=True)
    return _queued(known.digest, spec, known.grader, known)


def _queued(
    digest: str, spec: TaskSpec, grader: GraderName | None, known: TaskRecord | None
) -> TaskRecord:
    run = max(int(1000 * spec.submitted), known.spec.run + 1 if known else 0)
    result = Result(id=spec.id, status="queued", niche=spec.niche)
    return TaskRecord(digest=digest, spec=spec.replace(run=run), grader=grader, result=result)


def record_finish(finished: Finished, known: TaskRecord) -> TaskRecord:
    """A run's first result stands, until feedback changes its grade."""
    is_news = not known.result.final or finished.revision > known.revision
    if finished.run != known.spec.run or not is_news:
        return known
    result = finished.result
    if known.result.final and result.reward is None:  # it could not be graded again
        result = known.result.replace(error=result.error)
    # The vector is most of a record's size, and only another run needs it.
    spec = known.spec if result.status == "failed" else known.spec.replace(vector=None)
    return known.replace(spec=spec, result=result, revision=finished.revision)


def check_feedback(feedback: Feedback, record: TaskRecord, old_key: AnswerKey | None) -> Verdict:
    """A late reference is read just as it would have been in the task."""
    spec, key = record.spec, None
    if record.result.status != "done":
        raise Conflict(f"Task {spec.id} is {record.result.status}, so it has no answer to judge.")
    if feedback.reference is not None and spec.form.kind == "code":
        # A corrected program is no test, but it is a right answer to learn from.
        corrected = Task(prompt=spec.prompt, reference=feedback.reference).references
        tests = old_key.tests if old_key else ()
        key = AnswerKey(grader="code" if tests else "exact", references=corrected, tests=tests)
    elif feedback.reference is not None:
        own = old_key.references if old_key and old_key.grader == "json" else ()
        task = Task(
            prompt=spec.prompt,
            reference=whole_correction(
                feedback.reference, record.result.answer, spec.form, record.grader, own
            ),
            grader=record.grader,
            choices=spec.form.choices,
            json_schema=spec.form.json_schema,
            tools=spec.form.tools,
        )
        if key := answer_key(task):
            key = with_unchecked(key, (feedback.reference, *own), spec.form)
    return Verdict(
        task_id=spec.id,
        reward=feedback.reward,
        answer_key=key,
        comment=feedback.comment,
        tags=spec.tags,
    )


def _digest(task: Task) -> str:
    content = task.model_dump(mode="json", exclude={"id"}, exclude_defaults=True)
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
