"""Tells whether the pool holds cases of any tenant but the default one."""

from sqlalchemy import select

from evomesh.records import DEFAULT_TENANT
from evomesh_memory.database.schema import cases
from evomesh_memory.database.transaction import Reader

# Two ranges of an index, where `!=` would read every case.
_OF_OTHERS = [
    select(cases.c.tenant).where(side).limit(1)
    for side in (cases.c.tenant < DEFAULT_TENANT, cases.c.tenant > DEFAULT_TENANT)
]


def other_tenants_have_cases(db: Reader) -> bool:
    return any(map(db.first, _OF_OTHERS))
