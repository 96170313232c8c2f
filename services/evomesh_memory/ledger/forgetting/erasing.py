"""`forget`: deletes cases with all that rests on them, and records what is left to clear."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from sqlalchemy import select

from evomesh.api.control import Forgotten
from evomesh.errors import Conflict, NotFound
from evomesh.exports import salted
from evomesh.messages.admin import Erasure
from evomesh.messages.requests import ForgetRequest
from evomesh.records import qualified_id
from evomesh.storage.erasing import erased_roster
from evomesh.storage.tables import niche_key
from evomesh.task import Result
from evomesh_memory.database import schema
from evomesh_memory.database.rows import ERASURE, unsalted
from evomesh_memory.database.schema import (
    cases,
    changes,
    citations,
    decisions,
    lessons,
    snapshots,
    state,
    tags,
)
from evomesh_memory.database.transaction import Row, Writer
from evomesh_memory.ledger.forgetting.exposure import follow
from evomesh_memory.ledger.forgetting.mentions import drop_mentions
from evomesh_memory.ledger.forgetting.particulars import Particulars, digest_of, inputs_of
from evomesh_memory.ledger.forgetting.scrubbing import delete_lessons_of, scrub_exposed
from evomesh_memory.ledger.forgetting.terms import terms_of
from evomesh_memory.ledger.grades.sampling import recount
from evomesh_memory.ledger.named_jobs import leave_niche
from evomesh_memory.ledger.result_feed import add_erased

TO_ERASE = select(
    *(cases.c[n] for n in ("pk", "uid", "id", "niche", "position", "counts", "place", "result"))
)


def forget(db: Writer, request: ForgetRequest) -> tuple[Forgotten, list[Result]]:
    """Deletes the tasks. Gives what it found, and the results of those still open."""
    own, wanted = TO_ERASE.where(cases.c.tenant == request.tenant), request.wanted
    salts = db.column(select(tags.c.salt).distinct()) if wanted.tags else ()
    digests = {salted(salt, unsalted(tag)): tag for salt in salts for tag in wanted.tags}
    tagged = db.among(own.join(tags).add_columns(tags.c.digest), tags.c.digest, digests)
    sent = db.among(own.add_columns(cases.c.user), cases.c.user, wanted.users)
    by_uid = db.among(own, cases.c.uid, wanted.ids)
    ids = set(wanted.ids) - {row.uid for row in by_uid}
    by_id = db.among(own.add_columns(cases.c.prompt, cases.c.status), cases.c.id, ids)
    _refuse_shared_ids(by_id)
    found = list({row.pk: row for row in (*by_id, *by_uid, *tagged, *sent)}.values())
    if not found:  # this may be logged, so it repeats no tag or user
        raise NotFound("No task has any of these ids, tags or users, so nothing was forgotten.")
    unmatched = (
        *sorted(ids - {row.id for row in by_id}),
        *sorted({*wanted.tags} - {digests[row.digest] for row in tagged}),
        *sorted({*wanted.users} - {row.user for row in sent}),
    )
    names = {row.id for row in (*by_id, *tagged, *sent)} | {row.uid for row in by_uid}
    forgotten = Forgotten(
        tasks=tuple(sorted(names)),
        done=False,
        erased_answers=erase_cases(db, request.tenant, found),
        unmatched=unmatched,
    )
    unfinished = [row.result for row in found if row.result and not row.result.final]
    return forgotten, unfinished


def _refuse_shared_ids(found: Sequence[Row]) -> None:
    """Refuses an id that a loaded example shares with another prompt, as files' rows do."""
    by_id: dict[str, list[Row]] = {}
    for row in found:
        by_id.setdefault(row.id, []).append(row)
    for name, rows in by_id.items():
        if any(row.status is None for row in rows) and len({row.prompt for row in rows}) > 1:
            raise shared_id(name, rows)


def shared_id(name: str, rows: Sequence[Row]) -> Conflict:
    """Words the refusal of an id that these cases share. It may be logged, so has no prompt."""
    uids = ", ".join(row.uid for row in rows[:10])
    return Conflict(
        f"Several cases have the id {name!r}; name one by its uid: {uids}. "
        "`evomesh cases show UID` shows each."
    )


def erase_cases(db: Writer, tenant: str, found: Sequence[Row]) -> int:
    """Deletes these cases, and gives the number of other tasks' answers that went with them."""
    if not found:
        return 0
    keys, uids = [row.pk for row in found], tuple(row.uid for row in found)
    by_case = {key: terms_of(text) for key, text in inputs_of(db, keys)}
    items, cited = {row.uid: by_case[row.pk] for row in found}, defaultdict[int, set[str]](set)
    for lesson in delete_lessons_of(db, keys):
        items.setdefault(lesson.uid, set()).update(by_case[lesson.case])
    for citation in db.among(select(citations), citations.c.source, keys):
        cited[citation.case] |= by_case[citation.source]
    add_erased(db, tenant, found)
    db.delete(cases.c.pk, keys)
    db.delete(schema.holdings.c.item, uids)
    particulars = Particulars(db, tenant)
    erased = scrub_exposed(db, particulars, follow(db, particulars, items, cited))
    drop_mentions(db, tenant, {row.id for row in found})
    db.log_change(tenant, removed=uids)
    emptied = set()
    for niche in {row.niche for row in found}:
        here = [row for row in found if row.niche == niche]
        if erase_niche_if_empty(db, tenant, niche):
            emptied.add(niche_key(tenant, niche))
            continue
        positions = recount(db, tenant, niche, [row.place for row in here if row.place is not None])
        positions += [row.position for row in here if row.counts]
        db.log_change(tenant, niche, min(positions, default=None))
    tasks = {qualified_id(tenant, row.id) for row in found}
    record_erasure(db, tenant, tasks, emptied, set().union(*by_case.values()))
    return erased


def begin_scrub(db: Writer, erasure: Erasure) -> bool:
    """Drops the erasure's names, once no service needs them. False if a later one has begun."""
    if (stored := db.value(ERASURE)) is None or stored.seq != erasure.seq:
        return False
    db.run(state.update().values(erasure=Erasure(seq=erasure.seq, tenants=stored.tenants)))
    return True


def end_scrub(db: Writer, erasure: Erasure) -> None:
    if begin_scrub(db, erasure):
        db.run(state.update().values(erasure=None))


def erase_niche_if_empty(db: Writer, tenant: str, niche: str) -> bool:
    """Deletes an empty niche, and its name too, as that may tell whose tasks they were."""
    if any(
        db.first(select(t.c.tenant).where(t.c.tenant == tenant, t.c.niche == niche).limit(1))
        for t in (cases, lessons)
    ):
        return False
    for table, name in ((schema.niches, "name"), (decisions, "niche"), (changes, "niche")):
        db.run(table.delete().where(table.c.tenant == tenant, table.c[name] == niche))
    leave_niche(db, tenant, niche)
    for row in db.all(select(decisions).where(decisions.c.kind == "operation")):
        if (operation := row.body.operation).niche == niche and operation.tenant == tenant:
            body = row.body.replace(operation=operation.replace(niche=None))
            db.update(decisions, {row.seq: {"body": body}})
    return True


def record_erasure(
    db: Writer,
    tenant: str,
    tasks: Collection[str],
    niches: Collection[str],
    terms: Collection[str] = (),
) -> None:
    [now] = db.all(select(state))
    earlier = now.erasure or Erasure()
    erasure = Erasure(
        seq=db.next_seq(),
        tenants=earlier.tenants | {tenant},
        tasks=earlier.tasks.union(tasks),
        niches=earlier.niches.union(niches),
        terms=earlier.terms.union(map(digest_of, terms)),
    )
    restoring = now.restoring and erased_roster(now.restoring, erasure)
    db.run(state.update().values(erasure=erasure, restoring=restoring))
    for row in db.all(select(snapshots.c.tenant, snapshots.c.name, snapshots.c.roster)):
        if (roster := erased_roster(row.roster, erasure)) != row.roster:
            same = (snapshots.c.tenant == row.tenant, snapshots.c.name == row.name)
            db.run(snapshots.update().where(*same).values(roster=roster))
