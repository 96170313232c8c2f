"""Stores the tasks of format 1: their records, results, traces and tags."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from evomesh.config.limits import DAY_SECONDS, today
from evomesh.exports import Export, ExportedCase
from evomesh.format1.cases import salted_tags
from evomesh.format1.uids import CaseUids, origin_of
from evomesh.messages.work import TaskSpec, Teamwork
from evomesh.records import DEFAULT_TENANT, Roster
from evomesh.task import Result
from evomesh.text import sha256_hex
from evomesh_memory.admin.importing import store_exported_tags, with_job
from evomesh_memory.database.rows import case_row, keys_of, result_columns
from evomesh_memory.database.schema import cases, shown, totals, traces
from evomesh_memory.database.transaction import Writer, chunks
from evomesh_memory.upgrade.old_store import AT_ONCE, OldStore
from evomesh_memory.upgrade.records import OldFinished, OldTask

EARLIER_DAYS = "0000-00-00"


def uid_of(task: OldTask, uids: CaseUids) -> str:
    """A run that taught nothing is not the case that an earlier one of the same task left."""
    if task.was_ever_learned:
        uids.note_task(task.brief.id, task.brief.prompt, task.brief.origin)
        return uids.of_origin(task.brief.origin)
    return sha256_hex(task.brief.key)[:16]


def spec_of(uid: str, task: OldTask) -> TaskSpec:
    fields = {name: getattr(task.brief, name) for name in TaskSpec.model_fields}
    return with_job(TaskSpec.model_construct(**fields)).replace(case=uid, has_key=bool(task.key))


def result_of(task: OldTask, late: Iterable[OldFinished]) -> Result | None:
    """Takes in the results that had not reached its record."""
    if task.record is None:
        return None
    result, revision = task.record.result, task.record.revision
    for one in late:
        if not result.final or (one.revision > revision and one.result.reward is not None):
            result, revision = one.result, one.revision
    return result


def store_tasks(
    db: Writer,
    store: OldStore,
    tasks: Mapping[str, OldTask],
    results: Mapping[str, Result | None],
    export: Export,
    uids: CaseUids,
    salt: str,
) -> None:
    """Both mappings are by uid. A task with no result yet will be run again."""
    ended, known = store.end_times(), {case.spec.case: case for case in export.cases}
    silent = dict(store.redis.zrange("task:silent", 0, -1, withscores=True))
    days = db.settings.feedback.accept_after_days

    def row(uid: str) -> dict[str, Any]:
        task, result = tasks[uid], results[uid]
        brief, record, is_open = task.brief, task.record, bool(result and not result.final)
        since = silent.get(brief.id)
        return case_row(spec_of(uid, task), record.grader if record else None, task.key) | {
            "current": True if record else None,
            "digest": record and record.digest,
            "status": result.status if result else "done",
            **result_columns(result, brief.form),
            "unsent": is_open,
            "finished": ended.get((brief.id, brief.run), brief.submitted)
            if result and result.final
            else None,
            "teamwork": None if is_open else _teamwork(task, result, known.get(uid), export.roster),
            "place": task.dossier.place if task.dossier and not is_open else None,
            "accept_at": since + days * DAY_SECONDS if since and days else None,
            "uses": known[uid].uses if uid in known else None,
        }

    for some in chunks(tasks, AT_ONCE):
        db.insert(cases, rows := [row(uid) for uid in some])
        keys = keys_of(db, some)
        store_exported_tags(db, {keys[u]: salted_tags(tasks[u].brief.tags, salt) for u in some})
        over = [one for one in rows if not one["unsent"]]
        db.insert(
            shown,
            [
                {"case": keys[one["uid"]], "item": item}
                for one in over
                for item in _shown(one["teamwork"], uids)
            ],
        )
        db.insert(
            traces,
            [
                {"case": keys[one["uid"]], "time": kept[-1].time, "entries": kept}
                for one, entries in zip(
                    over, store.traces([one["id"] for one in over]), strict=True
                )
                if (kept := tuple(entry for entry in entries if entry.kind != "task"))
            ],
        )


def store_totals(db: Writer, store: OldStore, uncounted: Sequence[Result]) -> None:
    counts = {name: int(count) for name, count in store.redis.hgetall("task:totals").items()}
    sums = {
        status: counts.get(status, 0) + sum(result.status == status for result in uncounted)
        for status in ("done", "failed")
    }
    tokens = counts.get("tokens", 0) + sum(result.tokens.total for result in uncounted)
    todays = int(store.redis.get(f"spending:tokens:{today()}") or 0)
    rows = [
        {"day": EARLIER_DAYS, **sums, "tokens": tokens - todays},
        {"day": today(), "done": 0, "failed": 0, "tokens": todays},
    ]
    db.insert(totals, [{"tenant": DEFAULT_TENANT, **row} for row in rows])


def _teamwork(
    task: OldTask, result: Result | None, case: ExportedCase | None, roster: Roster
) -> Teamwork | None:
    if task.dossier:
        work = Teamwork(**dict(task.dossier.answered))
    elif result and result.team:  # no record was kept of a team that gave no answer
        told = result.model_dump(include={"team", "path", "structure", "answer"})
        work = Teamwork(**told, attempts={}, team_tokens=result.tokens.total)
    else:
        return None
    agents = roster.departed | roster.agents
    attempts = {
        member: own.replace(model=agents[member].model) if member in agents else own
        for member, own in work.attempts.items()
    }
    profile = case.teamwork.team_profile if case and case.teamwork else ()
    return work.replace(attempts=attempts, team_profile=profile)


def _shown(work: Teamwork | None, uids: CaseUids) -> set[str]:
    """A lesson carried its task's case with it."""
    ids = {one for used in (work.lessons_used.values() if work else ()) for one in used}
    written = {one[1:] for one in ids if one[0] in "pia"}
    return written | {uids.of_origin(origin_of(one)) for one in ids if one[0] != "a"}
