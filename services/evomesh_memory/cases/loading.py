"""Stores labelled examples as graded cases, with no model call."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import false, select

from evomesh.answers.spec.corrections import right_answers
from evomesh.answers.spec.expectation import answer_key
from evomesh.answers.spec.key import AnswerKey
from evomesh.api.cases import Loaded
from evomesh.errors import Conflict, UserError
from evomesh.messages.learning import CheckedFeedback
from evomesh.messages.work import WORKED, Scores, TaskSpec
from evomesh.task import Task
from evomesh.text import sha256_hex
from evomesh.validation import check_task
from evomesh_memory.admin.freezing import is_frozen
from evomesh_memory.database.rows import case_row, keys_of, store_tags
from evomesh_memory.database.schema import cases, grades
from evomesh_memory.database.transaction import Reader, Writer
from evomesh_memory.grades.effective import refresh
from evomesh_memory.niches.placing import Placer
from evomesh_memory.tasks.admission import check_disk
from evomesh_memory.tasks.submitting import digest_of, spec_for


@dataclass(frozen=True)
class Example:
    task: Task
    spec: TaskSpec
    key: AnswerKey
    scores: Scores


def read_examples(tenant: str, tasks: Sequence[Task]) -> list[Example]:
    examples = []
    for place, task in enumerate(tasks):
        try:
            examples.append(_example(tenant, task))
        except UserError as error:
            raise type(error)(f"cases.{place}: {error}") from error
    return examples


def stated_scores(spec: TaskSpec, key: AnswerKey | None) -> Scores:
    """Gives the scores of a right answer that the user has stated."""
    labels = right_answers(key, None, spec.form) if key and key.grader != "judge" else ()
    if key is None or not labels:
        raise UserError("reference: an example needs its whole right answer")
    return Scores(reward=1, correction=labels[0], worked=spec.form.kind in WORKED)


def known_uids(db: Reader, examples: Sequence[Example]) -> set[str]:
    uids = [one.spec.case for one in examples]
    return {row.uid for row in db.among(select(cases.c.uid), cases.c.uid, uids)}


def store_examples(db: Writer, examples: Sequence[Example], batch: str | None) -> Loaded:
    """An example that is there already gets a grade only if none that stands says the same."""
    tenant = examples[0].spec.tenant
    if is_frozen(db, tenant):
        raise Conflict("The pool is frozen, so it learns nothing; run `evomesh thaw` first.")
    check_disk(db.settings)
    known, placer = known_uids(db, examples), Placer(db)
    new = {one.spec.case: one for one in examples if one.spec.case not in known}
    db.insert(cases, [case_row(placer.place(e.spec), e.task.grader, None) for e in new.values()])
    placer.save()
    store_tags(db, {uid: one.task.tags for uid, one in new.items()})
    keys = keys_of(db, {one.spec.case for one in examples})
    loaded = select(grades.c.case, grades.c.feedback).where(
        grades.c.source == "import", grades.c.void == false()
    )
    standing = {
        (r.case, r.feedback) for r in db.among(loaded, grades.c.case, [keys[u] for u in known])
    }
    rows: list[dict[str, Any]] = []
    now = time.time()
    for example in examples:
        case, stated = keys[example.spec.case], CheckedFeedback(key=example.key)
        if (case, stated) not in standing:
            standing.add((case, stated))
            row = {"tenant": tenant, "case": case, "source": "import", "batch": batch, "given": now}
            rows.append(
                row | {"feedback": stated, "scores": example.scores, "position": db.next_seq()}
            )
    db.append(grades, rows)
    refresh(db, {row["case"] for row in rows})
    return Loaded(stored=len(rows), known=len(examples) - len(rows))


def _example(tenant: str, task: Task) -> Example:
    if task.has_context:
        raise UserError("context: it is never kept, so an example cannot have any")
    key = answer_key(check_task(task))
    # With an id of its own, a row whose reference has been mended is still the same case.
    same = digest_of(task.replace(reference=None) if task.id else task)
    uid = sha256_hex(f"{tenant} {task.id} {same}")[:16]
    spec = spec_for(task, tenant, task.id or uid).replace(case=uid)
    scores = stated_scores(spec, key)
    assert key is not None
    return Example(task, spec, key, scores)
