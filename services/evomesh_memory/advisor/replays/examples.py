"""Picks the examples that a dream writes a program from."""

from collections.abc import Sequence
from math import log2
from random import Random

from sqlalchemy import false, select

from evomesh.answers.compare.fields import FieldPath, with_leaves
from evomesh.kinds.registry import kind_of
from evomesh.messages.assessment import WHOLE
from evomesh.messages.dreams import ProgramBrief, ProgramQuery, Sample
from evomesh.messages.work import PASSING_REWARD, TaskSpec
from evomesh.text import clipped
from evomesh_memory.advisor.cases.programs import LEAST_TO_PROVE, SLIPS, missed
from evomesh_memory.advisor.cases.store import Case
from evomesh_memory.advisor.jobs.model import JobModel
from evomesh_memory.advisor.jobs.programs import labelled, usable
from evomesh_memory.database.schema import cases
from evomesh_memory.database.transaction import Reader
from evomesh_memory.ledger.freezing import is_frozen
from evomesh_memory.ledger.lessons.live import programs_of
from evomesh_memory.ledger.privacy import Audience

LEAST_CASES = 12  # a third to write from, and the rest to prove it
LEAST_SAMPLES, MOST_SAMPLES = 3, 8
SAMPLE_CHARACTERS = 1500
ALL_CHARACTERS = 6000
MOST_PROGRAMS = 8
TRIES = 3  # more, each time that the job's cases double
_INTACT = select(
    cases.c.uid, cases.c.grade, cases.c.user, cases.c.teamwork, cases.c.credit, cases.c.counts
).where(cases.c.scrubbed == false(), cases.c.grade.is_not(None))


def brief_for(
    db: Reader, model: JobModel, spec: TaskSpec, query: ProgramQuery
) -> ProgramBrief | None:
    """Gives None if no program is worth a try. Each try gets other examples, and the next field."""
    known, ranked = labelled(model), usable(db, model, spec)
    tries = len(programs_of(db, spec, rejected=True))
    if len(known) < LEAST_CASES or len(ranked) >= MOST_PROGRAMS or is_frozen(db, spec.tenant):
        return None
    allowed = TRIES * int(log2(2 * len(model.book.cases) / LEAST_CASES))
    # Labels are the classifier's work, unless the user asks.
    if not query.is_tuning and (tries >= allowed or kind_of(spec.form).is_closed):
        return None
    parts = (WHOLE, *sorted({part for case in known for part in case.values} - {WHOLE}))
    gaps = [(p, gap) for p in parts if len(gap := missed(ranked, known, p)) > SLIPS * len(known)]
    if not gaps:
        return None
    part, gap = gaps[tries % len(gaps)]
    rows = {row.uid: row for row in db.among(_INTACT, cases.c.uid, [case.id for case in known])}
    users, dice = Audience.of(spec, db.settings).users, Random(tries)

    def drawn(among: Sequence[Case]) -> list[Case]:
        readable = [c for c in among if c.id in rows and (not users or rows[c.id].user in users)]
        return dice.sample(readable, len(readable))

    # Half of the gap stays unseen, to show whether the new program closes it.
    others = [case for case in known if case not in gap and (not part or part in case.values)]
    samples, room = list[Sample](), ALL_CHARACTERS
    for case in [*drawn(gap)[: (len(gap) + 1) // 2], *drawn(others)]:
        prompt, answer = clipped(case.wording.text, SAMPLE_CHARACTERS), _answer(case, part)
        if len(prompt + answer) <= room and len(samples) < min(MOST_SAMPLES, len(known) // 3):
            samples.append(Sample(grade=rows[case.id].grade, prompt=repr(prompt), answer=answer))
            room -= len(prompt + answer)
    if len(samples) < LEAST_SAMPLES:
        return None
    asked = [r for r in rows.values() if r.counts and r.teamwork and r.teamwork.path != "recall"]
    right = sum(row.credit >= PASSING_REWARD for row in asked)
    models = (right + 1) / (len(asked) + 2) if len(asked) >= LEAST_TO_PROVE else None
    return ProgramBrief(samples=tuple(samples), field=part, models=models)


def _answer(case: Case, part: FieldPath) -> str:
    """Writes what `solve` should return, as Python does."""
    is_one = part or WHOLE in case.values
    return repr(case.values[part] if is_one else with_leaves({}, case.values))
