"""The least role that a route asks for, and the tenant that a credential may act for."""

from collections.abc import Mapping
from typing import Any

from evomesh.api.tokens import Caller, TokenView
from evomesh.errors import Forbidden
from evomesh.records import DEFAULT_TENANT

ROLE = "x-role"
RANKS = ("app", "review", "admin", "operator")
# A route passes one as `openapi_extra`, so that the API's description shows what is enforced.
APP, REVIEW, ADMIN, OPERATOR = ({ROLE: rank} for rank in RANKS)


def least_role(declared: Mapping[str, Any] | None) -> str:
    """Gives a route's role. One that declares none is the operator's alone."""
    return str((declared or {}).get(ROLE, OPERATOR[ROLE]))


def caller_of(token: TokenView, named: str | None) -> Caller:
    own = Caller(
        name=token.name,
        role=token.role,
        tenant=token.tenant or DEFAULT_TENANT,
        operator=token.tenant is None,
    )
    return own.replace(tenant=tenant_for(own, named))


def tenant_for(caller: Caller, named: str | None) -> str:
    """Gives the tenant that a request or a task is for, or refuses the one that it names."""
    if named not in (None, caller.tenant) and not caller.operator:
        raise Forbidden(f"tenant: this credential is for the tenant {caller.tenant!r} alone")
    return named or caller.tenant


def has_role(caller: Caller, least: str) -> bool:
    return caller.operator or RANKS.index(caller.role) >= RANKS.index(least)


def require_role(caller: Caller, least: str) -> None:
    if not has_role(caller, least):
        wanted = "an admin's token that is bound to no tenant" if least == "operator" else None
        raise Forbidden(
            f"This call needs {wanted or f'the role {least}'}; the token {caller.name!r} has the "
            f"role {caller.role}, for the tenant {caller.tenant!r}."
        )
