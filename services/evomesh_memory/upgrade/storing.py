"""Stores all that a home of format 1 holds, in one transaction."""

import logging
from collections import defaultdict
from collections.abc import Mapping

from sqlalchemy import select

from evomesh.format1.convert import convert
from evomesh.format1.uids import CaseUids
from evomesh.task import Result
from evomesh_memory.database.schema import state
from evomesh_memory.database.transaction import Writer
from evomesh_memory.ledger.lessons.teaching import retract_lessons
from evomesh_memory.ledger.niches.placing import Placer
from evomesh_memory.upgrade import orders
from evomesh_memory.upgrade.learning import OldLearning
from evomesh_memory.upgrade.old_queues import Waiting
from evomesh_memory.upgrade.old_store import OldStore
from evomesh_memory.upgrade.open_grades import store_open_grades
from evomesh_memory.upgrade.records import OldTask
from evomesh_memory.upgrade.snapshots import snapshot_files, store_snapshot
from evomesh_memory.upgrade.tasks import result_of, spec_of, store_tasks, store_totals, uid_of

Tasks = Mapping[str, OldTask]  # by uid
log = logging.getLogger(__name__)


def store_home(db: Writer, store: OldStore, waiting: Waiting) -> None:
    files = snapshot_files(db.settings.folder.snapshots)
    if not (files or store.keys()):
        return
    log.info("Upgrading the home from format 1")
    salt, uids = db.value(select(state.c.salt)), CaseUids()
    present, is_staged = orders.present_archive(store)
    uids.note_lessons(present.tables.lessons.values())
    for file in files:
        uids.note_lessons(file.read().tables.lessons.values())
    tasks = {uid_of(task, uids): task for task in _still_wanted(store, waiting)}
    export = convert(present.tables, uids, salt)
    store_tasks(db, store, tasks, _results(db, store, tasks, waiting), export, uids, salt)
    learning = OldLearning(db, tasks, present.histories, export)
    learning.store_present()
    for file in files:
        archive = file.read()
        then, shared = learning.as_of(archive.histories, convert(archive.tables, uids, salt))
        store_snapshot(db, file, then, shared)
    _supply_forms(db, tasks)
    db.run(state.update().values(taught=db.seq))
    orders.store_freeze(db, store)
    store_open_grades(db, store, tasks, present.histories, waiting)
    for faulty in waiting.faulty:
        retract_lessons(db, faulty)
    orders.hand_over_roster(db, export.roster, is_staged=is_staged)
    orders.resume_forgetting(db, store, salt)
    log.info("Took in %d tasks and %d snapshots", len(tasks), len(files))


def _still_wanted(store: OldStore, waiting: Waiting) -> list[OldTask]:
    """Leaves out answers that had expired ungraded, of which the grader still had its copy."""
    open_ids = {verdict.task_id for verdict in (*store.held_feedback(), *waiting.feedback)}
    return [
        task
        for task in store.tasks()
        if task.record or task.was_ever_learned or task.brief.id in open_ids
    ]


def _results(
    db: Writer, store: OldStore, tasks: Tasks, waiting: Waiting
) -> dict[str, Result | None]:
    late = defaultdict(list)
    for one in waiting.results:
        late[one.result.id, one.run].append(one)
    results = {uid: result_of(t, late[t.brief.id, t.brief.run]) for uid, t in tasks.items()}
    were_open = (results[uid] for uid, t in tasks.items() if t.record and not t.record.result.final)
    store_totals(db, store, [result for result in were_open if result and result.final])
    return results


def _supply_forms(db: Writer, tasks: Tasks) -> None:
    placer = Placer(db)
    for uid, task in tasks.items():
        placer.supply_form(spec_of(uid, task))
    placer.save()
