"""Makes again the vectors that another embedder made, since the two cannot be compared."""

from collections.abc import Mapping

from sqlalchemy import ColumnElement, Table, func, or_, select

from evomesh.embeddings.vectors import comparable
from evomesh.records import NicheCentre, Vector
from evomesh_memory.advisor.embedder import Embedder, text_of
from evomesh_memory.database.engine import Database
from evomesh_memory.database.rows import SPEC, VECTOR, spec_of, vector_columns, vector_of
from evomesh_memory.database.schema import cases, lessons, niches
from evomesh_memory.database.transaction import Reader, Writer, chunks
from evomesh_memory.ledger.niches.assign import SETTLED_TASKS, absorb
from evomesh_memory.ledger.niches.placing import store_centre

BATCH = 32


async def reembed(database: Database, embedder: Embedder) -> None:
    [like] = await embedder.embed(["Ready?"])
    for table in (cases, lessons):
        for keys in chunks(await database.read(_stale, table, like), BATCH):
            texts = await database.read(_texts, table, keys)
            vectors = await embedder.embed_each(list(texts.values()))
            await database.write(_store, table, dict(zip(texts, vectors, strict=True)))
    await database.write(_recentre, like)


def _stale(db: Reader, table: Table, like: Vector) -> list[int]:
    """Finds the rows to embed again, newest first. A lesson with no vector goes by its case's."""
    [key], size = table.primary_key, len(vector_columns(like)["vector"])
    differs = or_(table.c.embedder != like.model, func.length(table.c.vector) != size)
    lacks: ColumnElement[bool] = table.c.vector.is_(None)
    if table is lessons:
        lacks &= lessons.c.kind.in_(("insight", "added")) | lessons.c.grade.is_(None)
    else:
        lacks &= cases.c.grade.is_not(None)
    return list(db.column(select(key).where(differs | lacks).order_by(key.desc())))


def _texts(db: Reader, table: Table, keys: list[int]) -> dict[int, str]:
    if table is lessons:
        return dict(db.among(select(lessons.c.seq, lessons.c.text), lessons.c.seq, keys))
    rows = db.among(select(cases.c.pk, *SPEC), cases.c.pk, keys)
    return {row.pk: text_of(spec_of(row)) for row in rows}


def _store(db: Writer, table: Table, vectors: Mapping[int, Vector | None]) -> None:
    changed = {"changed": db.next_seq()} if table is cases else {}
    db.update(table, {key: vector_columns(one) | changed for key, one in vectors.items()})


def _recentre(db: Writer, like: Vector) -> None:
    for niche in db.all(select(niches)):
        old: NicheCentre = niche.centre
        if comparable(old.centre, like):
            continue
        new = old
        here = (cases.c.tenant == niche.tenant, cases.c.niche == niche.name)
        for row in db.all(select(*VECTOR).where(*here).order_by(cases.c.pk).limit(SETTLED_TASKS)):
            if (vector := vector_of(row)) and comparable(vector, like):
                new = absorb(new, vector, None, named=old.named)
        store_centre(db, niche.tenant, niche.name, new)
