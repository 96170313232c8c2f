"""Stores a task's result, its trace and its reference's grade, all in one transaction."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from sqlalchemy import bindparam, select

from evomesh.config.limits import DAY_SECONDS, today
from evomesh.distrust import is_suspect
from evomesh.messages.work import Finished, TaskSpec
from evomesh.task import Result
from evomesh_memory.database.rows import result_columns
from evomesh_memory.database.schema import cases, shown, totals, traces
from evomesh_memory.database.transaction import Row, Writer
from evomesh_memory.ledger.feedback.storing import store_references
from evomesh_memory.ledger.forgetting.mentions import without_forgotten
from evomesh_memory.ledger.forgetting.scrubbing import forgotten_among, scrub
from evomesh_memory.ledger.intents import with_changes_told
from evomesh_memory.ledger.lessons.citations import store_citations
from evomesh_memory.ledger.lessons.marking import with_late_readers_marked

_COLUMNS = ("pk", "uid", "tenant", "niche", "status", "spec", "result", "scrubbed")
_KNOWN = select(*(cases.c[name] for name in _COLUMNS))
_RESULTS = select(cases.c.uid, cases.c.result)
_LAST = {
    name: select(cases.c[name])
    .where(
        cases.c.tenant == bindparam("tenant"),
        cases.c.niche == bindparam("niche"),
        cases.c.place.is_not(None),
        cases.c[name].is_not(None),
    )
    .order_by(cases.c.place.desc())
    .limit(1)
    for name in ("place", "audit")
}
_LATEST = (
    select(cases.c.credit, cases.c.counts)
    .where(cases.c.tenant == bindparam("tenant"), cases.c.niche == bindparam("niche"))
    .where(cases.c.position.is_not(None))
    .order_by(cases.c.position.desc())
    .limit(20)
)
_ADD = (
    totals.update()
    .where(totals.c.tenant == bindparam("whose"), totals.c.day == bindparam("when"))
    .values(
        {name: totals.c[name] + bindparam(f"more_{name}") for name in ("done", "failed", "tokens")}
    )
)


@dataclass(frozen=True)
class Ended:
    spec: TaskSpec
    result: Result  # a run's first result stands, whatever comes again
    is_news: bool


def store_results(db: Writer, batch: Sequence[Finished]) -> list[Ended | None]:
    """Stores the results. It gives None for a task that has been forgotten."""
    db.is_routine = True
    batch = with_late_readers_marked(db, without_forgotten(db, list(map(_with_programs, batch))))
    batch = with_changes_told(db, batch)
    known = {row.uid: row for row in db.among(_KNOWN, cases.c.uid, [one.case for one in batch])}
    firsts: dict[str, Finished] = {}
    for one in batch:
        if one.case in known and known[one.case].status == "queued":
            result = one.result.replace(metadata=known[one.case].result.metadata)
            firsts.setdefault(one.case, one.replace(result=result))
    _close(db, [(known[uid], one) for uid, one in firsts.items()])
    scored = {one.case: one.scores for one in batch if one.scores and one.case in known}
    store_references(db, [(known[uid], scores) for uid, scores in scored.items()])
    gone = forgotten_among(db, {item for one in firsts.values() for item in one.shown})
    readers = [uid for uid, one in firsts.items() if not gone.isdisjoint(one.shown)]
    scrub(db, {known[uid].pk for uid in (*readers, *(u for u in scored if known[u].scrubbed))})
    results = {uid: one.result for uid, one in firsts.items()}
    results |= {row.uid: row.result for row in db.among(_RESULTS, cases.c.uid, readers)}

    def ended(one: Finished) -> Ended:
        row, is_news = known[one.case], firsts.pop(one.case, None) is not None
        return Ended(row.spec, results.get(one.case, row.result), is_news)

    return [ended(one) if one.case in known else None for one in batch]


def _with_programs(one: Finished) -> Finished:
    """Counts the programs that spoke for a task among what it was shown."""
    guess = one.teamwork.assessment.guess if one.teamwork and one.teamwork.assessment else None
    programs = {p.lesson for p in guess.proposals if p.lesson} if guess else None
    return one.replace(shown=(*one.shown, *programs)) if programs else one


def _close(db: Writer, ends: Sequence[tuple[Row, Finished]]) -> None:
    now, days = time.time(), db.settings.feedback.accept_after_days
    numbers: dict[tuple[str, str, str], int] = {}
    usual = {
        niche: _usual(db, *niche) for niche in {(r.tenant, r.niche) for r, o in ends if o.shown}
    }

    def next_number(name: str, row: Row) -> int:
        key = (name, row.tenant, row.niche)
        last = numbers.get(key) or db.value(_LAST[name], tenant=row.tenant, niche=row.niche) or 0
        numbers[key] = last + 1
        return numbers[key]

    def values(row: Row, one: Finished) -> dict[str, Any]:
        awaits_feedback = one.result.status == "done" and not row.spec.has_key
        silence_accepts = awaits_feedback and not is_suspect(one.result)
        return {
            "status": one.result.status,
            "finished": now,
            "unsent": False,
            **result_columns(one.result, row.spec.form),
            "teamwork": one.teamwork,
            "usual": usual.get((row.tenant, row.niche)),
            "place": next_number("place", row) if awaits_feedback else None,
            "audit": next_number("audit", row) if awaits_feedback and one.result.audit else None,
            "accept_at": now + days * DAY_SECONDS if silence_accepts and days else None,
        }

    db.overwrite(cases, {row.pk: values(row, one) for row, one in ends})
    db.add_to_feed([(now, row.tenant, row.pk, one.result) for row, one in ends])
    kept = ((row, _to_keep(row.spec, one)) for row, one in ends)
    db.update(cases, {row.pk: {"spec": spec} for row, spec in kept if spec != row.spec})
    db.insert(traces, [{"case": r.pk, "time": now, "entries": o.trace} for r, o in ends if o.trace])
    db.insert(shown, [{"case": r.pk, "item": item} for r, one in ends for item in set(one.shown)])
    store_citations(db, [(row, one.result) for row, one in ends])
    for tenant in {row.tenant for row, _ in ends}:
        _add_to_totals(db, tenant, [one.result for row, one in ends if row.tenant == tenant])


def _to_keep(spec: TaskSpec, end: Finished) -> TaskSpec:
    spec = spec.without_context()
    return spec.having_read_results() if end.has_context else spec


def _usual(db: Writer, tenant: str, niche: str) -> float | None:
    """Gives what the niche's tasks have lately earned, by which a lesson's readers are judged."""
    rewards = [row.credit for row in db.all(_LATEST, tenant=tenant, niche=niche) if row.counts]
    return fmean(rewards) if rewards else None


def _add_to_totals(db: Writer, tenant: str, results: Sequence[Result]) -> None:
    done = sum(result.status == "done" for result in results)
    tokens = sum(result.tokens.total for result in results)
    more = {"done": done, "failed": len(results) - done, "tokens": tokens}
    if not db.run(_ADD, whose=tenant, when=today(), **{f"more_{n}": more[n] for n in more}):
        db.insert(totals, [{"tenant": tenant, "day": today(), **more}])
