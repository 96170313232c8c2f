"""Hands the grader all that format 1 had accepted, and not yet learned from."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from sqlalchemy import select

from evomesh_memory.database.schema import cases
from evomesh_memory.database.transaction import Writer
from evomesh_memory.ledger.feedback.storing import grade_again, store_feedback
from evomesh_memory.upgrade.old_queues import Waiting
from evomesh_memory.upgrade.old_store import OldStore
from evomesh_memory.upgrade.records import Histories, OldFeedback, OldTask, Rewind


def store_open_grades(
    db: Writer,
    store: OldStore,
    tasks: Mapping[str, OldTask],
    histories: Histories,
    waiting: Waiting,
) -> None:
    rewinds = [
        Rewind.model_validate_json(one) for one in store.redis.lrange("control:rewinds", 0, -1)
    ]
    on_its_way = (
        task.dossier.feedback
        for task in tasks.values()
        if task.brief.key in waiting.unlearned and task.dossier
    )
    verdicts = defaultdict(list)
    for verdict in (*store.held_feedback(), *waiting.feedback, *on_its_way):
        if verdict and not _is_undone(verdict.given, rewinds):
            verdicts[verdict.task_id].append(verdict)
    for uid, task in tasks.items():
        is_unlearned = task.brief.key in waiting.unlearned
        if is_unlearned or task.brief.id in verdicts:
            own = verdicts[task.brief.id]
            _store_for_task(db, uid, task, histories, own, is_unlearned=is_unlearned)


def _store_for_task(
    db: Writer,
    uid: str,
    task: OldTask,
    histories: Histories,
    verdicts: Collection[OldFeedback],
    *,
    is_unlearned: bool,
) -> None:
    [case] = db.all(select(cases).where(cases.c.uid == uid))
    if case.teamwork is None:
        return
    learned = task.learned_feedback(histories)
    wants_regrade = any(one.reward is None and one.answer_key is None for one in verdicts)
    if (is_unlearned or wants_regrade) and not task.was_ever_learned:
        grade_again(db, case)
    for verdict in sorted(verdicts, key=lambda verdict: verdict.given):
        if learned and verdict.given <= learned.given:
            continue
        if verdict.silent:
            if not (task.key or learned) and len({one.given for one in verdicts}) == 1:
                db.update(cases, {case.pk: {"accept_at": verdict.given}})
        elif verdict.reward is not None or verdict.answer_key is not None:
            store_feedback(db, case, verdict.checked, verdict.given, None, None)


def _is_undone(given: float, rewinds: Sequence[Rewind]) -> bool:
    """A rollback also undid the rollbacks since its snapshot."""
    horizon = float("inf")
    for rewind in reversed(rewinds):
        if rewind.at <= horizon:
            if rewind.to < given <= rewind.at:
                return True
            horizon = rewind.to
    return False
