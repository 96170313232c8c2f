"""Turns the rows of cases into messages, and back."""

import base64
import secrets
from collections.abc import Iterable, Mapping
from typing import Any

from sqlalchemy import ColumnElement, false, func, select

from evomesh.answers.spec.form import AnswerForm
from evomesh.answers.spec.key import AnswerKey
from evomesh.api.lessons import ProgramTrial, Trial
from evomesh.distrust import was_trusted
from evomesh.exports import salted
from evomesh.messages.work import Answered, TaskSpec, Teamwork
from evomesh.records import Vector
from evomesh.renaming import renamed_work
from evomesh.task import Result
from evomesh.text import sha256_hex
from evomesh_memory.database.schema import cases, state, tags
from evomesh_memory.database.transaction import Reader, Row, Writer

SPEC = (
    cases.c.spec,
    cases.c.prompt,
    cases.c.job,
    cases.c.job_name,
    cases.c.form,
    cases.c.instruction,
)  # what `spec_of` reads
ANSWERED = (*SPEC, cases.c.teamwork, cases.c.renamed, cases.c.result)  # what `answered_of` reads
VECTOR = (cases.c.embedder, cases.c.vector)
ERASURE = select(state.c.erasure)  # of a `forget` that is under way
_KEYS = select(cases.c.uid, cases.c.pk)


def new_uid() -> str:
    return secrets.token_hex(8)


def case_row(spec: TaskSpec, grader: str | None, key: AnswerKey | None) -> dict[str, Any]:
    return {
        "uid": spec.case,
        "tenant": spec.tenant,
        "id": spec.id,
        "user": spec.user,
        "niche": spec.niche,
        "job": spec.job,
        "job_name": spec.job_name,
        "submitted": spec.submitted,
        "prompt": spec.prompt,
        "spec": spec.replace(prompt="", vector=None),
        "grader": grader,
        "key": key,
        **vector_columns(spec.vector),
    }


def result_columns(result: Result | None, form: AnswerForm) -> dict[str, Any]:
    """Gives a task's result and, once it is final, copies of the parts that queries use."""
    if result is None or not result.final:
        return {"result": result} | dict.fromkeys(
            ("choice", "confidence", "trusted", "score", "tokens", "cost")
        )
    return {
        "result": result,
        "choice": result.answer if result.answer in form.choices else None,
        "confidence": result.confidence,
        "trusted": was_trusted(result),
        "score": None if result.reward is None else result.score,
        "tokens": result.tokens.total,
        "cost": result.cost,
    }


def is_trusted(db: Reader) -> ColumnElement[bool]:
    return func.coalesce(cases.c.trusted, cases.c.confidence >= db.settings.review.below, false())


def trial_columns(trial: Trial | ProgramTrial | None) -> dict[str, Any]:
    return {"trial": trial, "withheld": True if trial and not trial.passed else None}


def vector_columns(vector: Vector | None) -> dict[str, Any]:
    return {"embedder": vector and vector.model, "vector": vector and base64.b64decode(vector.data)}


def vector_of(row: Row) -> Vector | None:
    if row.vector is None:
        return None
    return Vector.model_construct(model=row.embedder, data=base64.b64encode(row.vector).decode())


def spec_of(row: Row) -> TaskSpec:
    """Gives the task as its job asks it now, with its labels under their present names."""
    spec = row.spec
    return spec.replace(
        prompt=row.prompt,
        instruction=spec.instruction if row.instruction is None else row.instruction or None,
        job=row.job,
        job_name=row.job_name,
        form=row.form or spec.form,
    )


def teamwork_of(row: Row) -> Teamwork | None:
    """Gives how the answer came about, with its labels under their present names."""
    work = row.teamwork
    return renamed_work(work, row.renamed) if work and row.renamed else work


def answered_of(row: Row) -> Answered:
    spent: dict[str, Any] = {"tokens": row.result.tokens} if row.result else {}
    return Answered.model_construct(spec=spec_of(row), **dict(row.teamwork), **spent)


def keys_of(db: Writer, uids: Iterable[str]) -> dict[str, int]:
    found = db.among(_KEYS, cases.c.uid, list(uids))
    return {row.uid: row.pk for row in found}


def store_tags(db: Writer, by_uid: Mapping[str, Iterable[str]]) -> None:
    """Keeps only digests of the tags, since one may be personal."""
    if tagged := {uid: set(given) for uid, given in by_uid.items() if given}:
        salt, keys = db.value(select(state.c.salt)), keys_of(db, tagged)
        rows = [
            {"case": keys[uid], "salt": salt, "digest": salted(salt, unsalted(tag))}
            for uid in tagged
            for tag in tagged[uid]
        ]
        db.insert(tags, rows)


def unsalted(tag: str) -> str:
    """Gives the digest that format 1 stored. The salt goes on top, so those can take it too."""
    return sha256_hex(tag)[:16]
