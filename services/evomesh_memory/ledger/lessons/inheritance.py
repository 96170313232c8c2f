"""What an operation of the lifecycle does to memory, and what the lifecycle reads of it."""

from collections.abc import Collection

from sqlalchemy import false, func, select

from evomesh.messages.learning import Cursor, Reorganisation
from evomesh.messages.memory import (
    Example,
    Inheritance,
    LessonPair,
    LessonPairs,
    NicheSummary,
    Overview,
    OverviewQuery,
)
from evomesh.records import DEFAULT_TENANT, Operation, TaskRef
from evomesh.text import clipped
from evomesh_memory.database.rows import vector_of
from evomesh_memory.database.schema import cases, decisions, holdings, lessons, niches
from evomesh_memory.database.transaction import Reader, Row, Writer
from evomesh_memory.ledger.freezing import is_frozen
from evomesh_memory.ledger.lessons.live import (
    ADVICE,
    WITH_VECTORS,
    by_closeness,
    held_by,
    holders_of,
)
from evomesh_memory.ledger.sharing import other_tenants_have_cases

EXAMPLES = 3
EXAMPLE_CHARACTERS = 300
PAIRS_FOR_THE_MODEL = 10


def inherit(db: Writer, inheritance: Inheritance) -> Cursor:
    """Logs the operation, and gives the cursor at which the folds hold it."""
    operation = inheritance.operation
    if operation.other:
        own = held_by(db, operation.agent)
        gift = [
            {"tenant": tenant, "agent": operation.agent, "item": item}
            for item, tenant in held_by(db, operation.other).items()
            if item not in own and item not in inheritance.left_out
        ]
        db.append(holdings, gift)
    # A frozen pool could not close an estimate again, so reopening waits for the thaw.
    waits = operation.operator == "remodel" and _is_all_frozen(db)
    body, position = Reorganisation(operation=operation), None if waits else db.next_seq()
    db.append(
        decisions,
        [{"tenant": DEFAULT_TENANT, "kind": body.kind, "position": position, "body": body}],
    )
    whose = operation.tenant if operation.operator == "specialize" else DEFAULT_TENANT
    db.log_change(whose, None, position)
    return Cursor(seq=db.seq)


def _is_all_frozen(db: Reader) -> bool:
    return db.settings.frozen or (
        is_frozen(db, DEFAULT_TENANT) and not other_tenants_have_cases(db)
    )


def close_pairs(db: Reader, merge: Operation) -> LessonPairs:
    """Finds the giver's lessons that are near one of the heir's, and teach the same answer."""
    kept, gift = held_by(db, merge.agent), held_by(db, merge.other or "")
    rows = db.among(WITH_VECTORS.add_columns(lessons.c.tenant), lessons.c.uid, {*kept, *gift})
    pairs = []
    for given in (row for row in rows if row.uid not in kept):
        rivals = (r for r in rows if r.uid in kept and _scope(r) == _scope(given))
        nearest = by_closeness(rivals, vector)[:1] if (vector := vector_of(given)) else ()
        for held, cosine in nearest:
            if cosine >= db.settings.memory.duplicate_cosine:
                pairs.append(LessonPair(given_id=given.uid, given=given.text, held=held.text))
    return LessonPairs(pairs=tuple(pairs[:PAIRS_FOR_THE_MODEL]))


def _scope(lesson: Row) -> tuple[object, ...]:
    return lesson.tenant, lesson.user, lesson.closed_only, lesson.niche, lesson.label


def overview(db: Reader, query: OverviewQuery, agents: Collection[str]) -> Overview:
    tenant = query.tenant
    advice = ADVICE.with_only_columns(lessons.c.uid, lessons.c.for_all)
    written = dict(db.all(advice.where(lessons.c.tenant == tenant)))
    holders = holders_of(db, list(written))
    centres = db.all(select(niches.c.name, niches.c.centre).where(niches.c.tenant == tenant))
    return Overview(
        niches={
            name: NicheSummary(centre=one.centre, examples=_examples(db, tenant, name))
            for name, one in centres
        },
        lessons={
            agent: frozenset(uid for uid in written if written[uid] or agent in holders[uid])
            for agent in agents
        },
        cases=_count_cases(db, tenant, agents) if query.counts_cases else {},
        frozen=is_frozen(db, tenant),
    )


def _count_cases(db: Reader, tenant: str, agents: Collection[str]) -> dict[str, int]:
    graded = select(func.count()).where(cases.c.tenant == tenant, cases.c.position.is_not(None))
    if db.settings.rules.shares_cases:
        return dict.fromkeys(agents, db.value(graded))
    loaded = db.value(graded.where(cases.c.status.is_(None)))
    held = (
        select(holdings.c.agent, func.count())
        .join(cases, holdings.c.item == cases.c.uid)
        .where(holdings.c.tenant == tenant, holdings.c.void == false(), cases.c.grade.is_not(None))
    )
    own = dict(db.all(held.group_by(holdings.c.agent)))
    return {agent: loaded + own.get(agent, 0) for agent in agents}


def _examples(db: Reader, tenant: str, niche: str) -> tuple[Example, ...]:
    """Picks prompts for a persona. Every task reads that, so no named user's text is picked."""
    query = select(cases.c.id, cases.c.uid, cases.c.prompt, cases.c.spec).where(
        cases.c.tenant == tenant,
        cases.c.niche == niche,
        cases.c.position.is_not(None),
        cases.c.user.is_(None),
    )
    return tuple(
        Example(
            source=TaskRef(task=row.id, case=row.uid),
            prompt=clipped(row.prompt, EXAMPLE_CHARACTERS),
        )
        for row in db.all(query.order_by(cases.c.position).limit(10 * EXAMPLES))
        if not row.spec.has_context
    )[:EXAMPLES]
