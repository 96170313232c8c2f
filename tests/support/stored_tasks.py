"""Fills a pool's database with more tasks than a test could run."""

import contextlib
import sqlite3

# In the SQL, `n` numbers the copies from 1. They lie a second apart, before their original.
_ID = "(:prefix || n)"
_UID = "lower(hex(randomblob(8)))"
_CONFIDENCE = "(0.6 + (n * 7919 % 400) / 1000.0)"
_IS_AUDIT = "(n % 20 = 0)"
_CHANGED = {
    "pk": "NULL",
    "uid": "copy",
    "id": _ID,
    "prompt": "prompt || ' (order ' || n || ')'",
    "submitted": "submitted - :count - 1 + n",
    "finished": "finished - :count - 1 + n",
    "place": "place + n",
    "audit": f"iif({_IS_AUDIT}, place + n / 20, NULL)",
    "confidence": _CONFIDENCE,
    "spec": f"json_set(spec, '$.id', {_ID}, '$.case', copy)",
    "result": f"""json_set(result, '$.id', {_ID}, '$.confidence', {_CONFIDENCE},
        '$.needs_review', json(iif({_CONFIDENCE} < 0.9, 'true', 'false')),
        '$.audit', json(iif({_IS_AUDIT}, 'true', 'false')))""",
}


def store_copies(pool, task_ids, count, prefix="old-"):
    """Stores `count` copies in all of these ungraded tasks, each with its own id and confidence."""
    with contextlib.closing(sqlite3.connect(pool.settings.folder.database, timeout=60)) as db, db:
        db.execute("PRAGMA cache_size = -200000")
        names = [row[1] for row in db.execute("PRAGMA table_info(cases)")]
        columns = ", ".join(f'"{name}"' for name in names)
        values = ", ".join(_CHANGED.get(name, f'"{name}"') for name in names)
        db.execute("CREATE TEMP TABLE originals AS SELECT * FROM cases WHERE 0")
        for task_id in task_ids:
            db.execute("INSERT INTO originals SELECT * FROM cases WHERE id = ?", (task_id,))
        db.execute("UPDATE originals SET place = (SELECT max(place) FROM cases)")
        db.execute(
            f"""INSERT INTO cases ({columns})
            WITH RECURSIVE numbers(n, copy) AS (
                SELECT 1, {_UID} UNION ALL SELECT n + 1, {_UID} FROM numbers WHERE n < :count
            )
            SELECT {values}
            FROM numbers CROSS JOIN originals ON originals.rowid = 1 + n % :kinds""",
            {"prefix": prefix, "count": count, "kinds": len(task_ids)},
        )
