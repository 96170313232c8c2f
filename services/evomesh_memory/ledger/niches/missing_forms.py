"""Gives cases of format 1 their choices or schema, from the first task that has the same."""

from sqlalchemy import select

from evomesh.answers.parse.json_text import parse_json
from evomesh.answers.spec.form import AnswerForm
from evomesh.answers.spec.schemas import misfit
from evomesh.format1.cases import UNKNOWN_FORM
from evomesh.messages.work import TaskSpec
from evomesh.text import CASE_CHARACTERS, clipped
from evomesh_memory.database.schema import cases, grades
from evomesh_memory.database.transaction import Writer
from evomesh_memory.ledger.grades.effective import refresh
from evomesh_memory.ledger.jobs import job_of

# A rollback may bring back a grade that is void now.
_EVER_GRADED = (
    select(cases.c.pk, cases.c.spec, grades.c.scores)
    .join_from(cases, grades, grades.c.case == cases.c.pk)
    .where(grades.c.scores.is_not(None))
)


def complete_cases(db: Writer, like: TaskSpec) -> None:
    """Gives the niche's cases of format 1 this task's form, so that memory can answer from them."""
    query = _EVER_GRADED.where(
        cases.c.tenant == like.tenant, cases.c.niche == like.niche, cases.c.status.is_(None)
    )
    shortened, specs = like.instruction and clipped(like.instruction, CASE_CHARACTERS), {}
    for key, spec, scores in db.all(query):
        if (spec.run, spec.form) == (0, UNKNOWN_FORM) and _fits(scores.correction, like.form):
            instruction = like.instruction if spec.instruction == shortened else spec.instruction
            job = job_of(instruction, like.form)
            specs[key] = {"spec": spec.replace(instruction=instruction, form=like.form, job=job)}
    db.update(cases, specs)
    refresh(db, specs)


def _fits(label: str | None, form: AnswerForm) -> bool:
    if label is None or form.choices:
        return label in form.choices
    value = parse_json(label)
    return isinstance(value, dict | list) and not misfit(value, form.json_schema, lenient=True)
