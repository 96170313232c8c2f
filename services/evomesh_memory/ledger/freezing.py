"""Whether a tenant's grades are learned from now, or held."""

from sqlalchemy import bindparam, false, func, select, true

from evomesh_memory.database.schema import grades, tenants
from evomesh_memory.database.transaction import Reader, Values, Writer

_FROZEN = select(tenants.c.frozen).where(tenants.c.tenant == bindparam("tenant"))
WAITS_FOR_THAW = (grades.c.held == true(), grades.c.source != "reference")


def is_frozen(db: Reader, tenant: str) -> bool:
    return db.settings.frozen or bool(db.value(_FROZEN, tenant=tenant))


def count_held(db: Reader, tenant: str) -> int:
    """Counts the feedback that a thaw would teach."""
    live = (grades.c.tenant == tenant, grades.c.void == false())
    return int(db.value(select(func.count()).where(*WAITS_FOR_THAW, *live)))


def set_tenant(db: Writer, tenant: str, values: Values) -> None:
    if not db.run(tenants.update().where(tenants.c.tenant == tenant).values(dict(values))):
        db.insert(tenants, [{"tenant": tenant, **values}])
