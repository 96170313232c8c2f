"""Draws the stored examples that a job is tuned on."""

from collections import Counter
from random import Random

from sqlalchemy import false, select

from evomesh.errors import Conflict, UserError
from evomesh.messages.dreams import Study, StudyCase
from evomesh.messages.plan import Plan
from evomesh.messages.requests import Named
from evomesh_memory.advisor.replays.clusters import CASES, can_replay, exam_case, without_repeats
from evomesh_memory.advisor.replays.playbooks import playbook_of
from evomesh_memory.advisor.retrieval.index import CaseIndex
from evomesh_memory.advisor.retrieval.members import ANYONE
from evomesh_memory.database.rows import spec_of, vector_of
from evomesh_memory.database.schema import cases
from evomesh_memory.database.transaction import Reader
from evomesh_memory.ledger.freezing import is_frozen
from evomesh_memory.ledger.lessons.live import lessons_made_from, methods_of, programs_of
from evomesh_memory.ledger.named_jobs import digests_of, read_job
from evomesh_memory.ledger.privacy import Audience

STUDIED = 60
LEAST_CASES = 8


def study(db: Reader, index: CaseIndex, wanted: Named) -> Study:
    job = read_job(db, wanted)
    if is_frozen(db, wanted.tenant):
        raise Conflict("Learning is frozen; run `evomesh thaw` first.")
    query = select(cases.c.uid, cases.c.niche, cases.c.job, cases.c.user).where(
        *(cases.c.tenant == wanted.tenant, cases.c.job_name == job.name),
        *(cases.c.label.is_not(None), cases.c.vector.is_not(None), cases.c.scrubbed == false()),
    )
    digests = digests_of(job.definition)
    found = db.all(
        (query.where(cases.c.job.in_(digests)) if digests else query).order_by(cases.c.pk)
    )
    commonest = dict(Counter((row.niche, row.job) for row in found).most_common(1))
    found = [row for row in found if (row.niche, row.job) in commonest]
    Random(0).shuffle(found)
    found = sorted(found, key=lambda row: row.user is not None)[: 4 * STUDIED]
    by_uid = {row.uid: row for row in db.among(CASES, cases.c.uid, [row.uid for row in found])}
    rows = [by_uid[row.uid] for row in found if row.uid in by_uid]
    rows = [
        row
        for row in rows
        if can_replay(row) and (row.spec.user is None or Audience.of(row.spec, db.settings).closed)
    ]
    if len(rows) < LEAST_CASES:
        raise UserError(
            f"The job {job.name!r} has {len(rows)} examples that can be asked again and are no "
            f"user's own, and tuning needs {LEAST_CASES}; `evomesh learn --job` loads more."
        )
    spec, vector = spec_of(rows[0]), vector_of(rows[0])
    assert vector
    niche, playbook = index.of_niche(spec.tenant, spec.niche, vector), playbook_of(db, spec)
    unseen = [row for row in rows if row.seq not in playbook.grades] or rows[:1]
    return Study(
        cases=tuple(
            StudyCase(
                grade=row.seq,
                case=exam_case(db, niche, row, ANYONE, Plan(), playbook),
                is_fresh=not lessons_made_from(db, [row.uid], dreamt=True),
            )
            for row in without_repeats(unseen, STUDIED, [])
        ),
        playbook=playbook,
        methods=methods_of(db, spec),
        has_programs=bool(programs_of(db, spec)),
    )
