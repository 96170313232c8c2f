"""Reads a job's playbook for a dream to edit, with the edits that were tried before."""

from evomesh.messages.dreams import Playbook, TriedLesson
from evomesh.messages.work import TaskSpec
from evomesh_memory.database.schema import cases, lessons
from evomesh_memory.database.transaction import Reader, Row
from evomesh_memory.ledger.lessons.live import IS_WORDS, item_id, of_job, sources_of
from evomesh_memory.ledger.privacy import Audience

FAILED_EDITS = 3  # the latest, which a dream is shown


def playbook_of(db: Reader, spec: TaskSpec) -> Playbook:
    may_read = Audience.of(spec, db.settings).may_read
    query = of_job(spec).where(IS_WORDS, lessons.c.trial.is_not(None))
    rows = list(filter(may_read, db.all(query)))
    versions = [row for row in rows if row.kind == "playbook" and row.trial.passed][-1:]
    since = max((row.seq for row in versions), default=0)
    failed = [r for r in rows if r.seq > since and r.trial.verdict == "rejected"][-FAILED_EDITS:]

    def grades_of(read: list[Row]) -> frozenset[int]:
        return frozenset(one for row in read for one in sources_of(db, row.seq, cases.c.grade))

    return Playbook(
        id=next((item_id(row.kind, row.uid) for row in versions), None),
        lines=tuple(line for row in versions for line in row.text.splitlines()),
        failed=tuple(row.text.splitlines()[-1] for row in failed),
        grades=grades_of(versions),
        failed_grades=grades_of(failed),
        authors=tuple(author for row in versions for author in row.authors),
        earlier=tuple(
            TriedLesson(text=row.text.splitlines()[-1], trial=row.trial)
            for row in rows
            if not (row.kind == "playbook" and row.trial.passed)  # its line may have gone since
        ),
    )
