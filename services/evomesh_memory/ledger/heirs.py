"""Puts a case under its job's latest question, as far as its form and its label allow."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from pydantic import JsonValue

from evomesh.answers.parse.json_text import parse_json
from evomesh.answers.spec.form import AnswerForm
from evomesh.answers.spec.schemas import UNCHECKABLE, declared_fields, errors_in
from evomesh.grading.expectation import answer_form
from evomesh.job import JobDefinition
from evomesh.kinds.registry import kind_of
from evomesh.task import GraderName, Task
from evomesh_memory.database.schema import job_versions, jobs
from evomesh_memory.database.transaction import Reader, Row
from evomesh_memory.ledger.named_jobs import EVERY_VERSION

_CHANGED_JOBS = EVERY_VERSION.where(jobs.c.last_case.is_not(None)).order_by(job_versions.c.version)


@dataclass(frozen=True)
class Heir:
    """A version of a job, which may inherit cases."""

    definition: JobDefinition
    question: int = 0
    last_case: int = 0
    niche: str | None = None

    @cached_property
    def _form(self) -> AnswerForm:
        return answer_form(self.definition.spelt_out(Task(prompt="?")))

    def takes(self, case: Row) -> bool:
        """A task that is yet to be answered keeps the question that it came with."""
        is_settled = case.status in (None, "done") and case.pk <= self.last_case
        return is_settled and self.niche in (None, case.niche)

    def form_for(self, old: AnswerForm, grader: GraderName | None) -> AnswerForm | None:
        """Gives a case's form under this version, or None if that wants another kind of answer."""
        if old.tools:
            return None
        if old.option_texts:  # its prompt lists its choices
            return old
        if self.definition.choices or self.definition.json_schema:
            return self._form if kind_of(self._form).name == kind_of(old).name else None
        is_open = not (old.choices or old.json_schema)
        return old if is_open and grader == self.definition.grader else None


def heirs_of(db: Reader, names: Collection[str | None]) -> dict[tuple[str, str], Heir]:
    """Gives the latest versions of the jobs whose question has changed, by tenant and name."""
    return {
        (row.tenant, row.name): Heir(row.definition, row.question, row.last_case, row.niche)
        for row in db.among(_CHANGED_JOBS, jobs.c.name, set(filter(None, names)))
    }


def carried(label: str, old: AnswerForm, new: AnswerForm) -> tuple[str, bool]:
    """Gives a label without the fields that have gone, and tells whether the new form admits it."""
    if new.json_schema is None or new.json_schema == old.json_schema:
        return label, not new.choices or label in new.choices
    gone = declared_fields(old.json_schema) - declared_fields(new.json_schema)
    if (value := _without(parse_json(label), gone)) == {}:
        return label, False
    try:  # it may lack a field that is new
        errors = errors_in(value, new.json_schema, formats=False)
        fits = all(error.validator == "required" for error in errors)
    except UNCHECKABLE:
        fits = False
    return json.dumps(value, ensure_ascii=False) if gone else label, fits


def _without(value: JsonValue, fields: Collection[str]) -> JsonValue:
    if isinstance(value, dict):
        return {key: _without(one, fields) for key, one in value.items() if key not in fields}
    return [_without(one, fields) for one in value] if isinstance(value, list) else value
