"""Keeps a job's programs true to the database, and says which must run before a task is put."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice

from evomesh.messages.assessment import Proposal
from evomesh.messages.work import TaskSpec
from evomesh_memory.advisor.cases.programs import PROGRAM, Program, Standing, proposals, standings
from evomesh_memory.advisor.cases.store import Case
from evomesh_memory.advisor.jobs.model import JobModel
from evomesh_memory.database.schema import cases
from evomesh_memory.database.transaction import Reader
from evomesh_memory.ledger.lessons.live import programs_of, sources_of
from evomesh_memory.ledger.privacy import Audience

JUDGED_CASES = 200  # the latest, which make a program's record
KEPT_OUTPUTS = 2000


@dataclass(frozen=True)
class Due:
    """Programs that have yet to run on these prompts, which are by case."""

    programs: tuple[Program, ...]
    prompts: Mapping[str, str]


def labelled(model: JobModel, count: int | None = JUDGED_CASES) -> list[Case]:
    """Gives the newest case of each text, and the newest first."""
    by_text: dict[str, Case] = {}
    for case in islice((one for one in model.book.cases.newest() if one.values), count):
        by_text.setdefault(case.wording.text, case)
    return list(by_text.values())


def due_for_cases(db: Reader, model: JobModel, spec: TaskSpec) -> Due | None:
    """Takes up the programs that stand now, and gives any runs that their records lack."""
    book, rows = model.book, programs_of(db, spec)
    if not (rows or book.programs):
        return None
    known = {one.uid: one for one in book.programs}
    book.programs = tuple(
        known.get(row.uid)
        or Program(row.uid, row.text, row.trial, frozenset(sources_of(db, row.seq, cases.c.prompt)))
        for row in rows
    )
    book.has_new_programs |= known.keys() != {row.uid for row in rows}
    latest = {str(case.id): case.wording.text for case in labelled(model)}
    if untried := tuple(one for one in book.programs if latest.keys() - one.outputs.keys()):
        return Due(untried, latest)
    for one in book.programs:
        for old in set(list(one.outputs)[:-KEPT_OUTPUTS]) - latest.keys():
            del one.outputs[old]
    if book.has_new_programs:
        book.has_new_programs = False
        model.outdate(PROGRAM)
    return None


def due_for_task(db: Reader, model: JobModel, spec: TaskSpec) -> Due | None:
    if due := due_for_cases(db, model, spec):
        return due
    lacking = [s.program for s in usable(db, model, spec) if spec.case not in s.program.outputs]
    return Due(tuple(lacking), {spec.case: spec.prompt}) if lacking else None


def usable(db: Reader, model: JobModel, spec: TaskSpec) -> list[Standing]:
    """Ranks the programs that may answer this task. One may hold the text of a user's cases."""
    if not model.book.programs:
        return []
    audience = Audience.of(spec, db.settings)
    allowed = {row.uid for row in programs_of(db, spec) if audience.may_read(row)}
    return standings((one for one in model.book.programs if one.uid in allowed), labelled(model))


def by_programs(db: Reader, model: JobModel, spec: TaskSpec) -> tuple[Proposal, ...]:
    return proposals(usable(db, model, spec), spec.case)
