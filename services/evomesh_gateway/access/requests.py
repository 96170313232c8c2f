"""Checks each HTTP request's token, role and tenant, before its body is read."""

import re
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPBearer
from starlette.datastructures import QueryParams
from starlette.types import ASGIApp, Receive, Scope, Send

from evomesh.api.tokens import Caller
from evomesh.errors import UserError
from evomesh.task import TENANT_PATTERN, Task
from evomesh_gateway.access.roles import caller_of, least_role, require_role, tenant_for

BEARER = HTTPBearer(auto_error=False)
ADVICE = (
    "Send `Authorization: Bearer` with a token from `evomesh token create`, or with the contents "
    "of $EVOMESH_HOME/token."
)


async def authenticate(request: Request) -> Caller:
    if not hasattr(request.state, "caller"):
        request.state.caller = await check_credential(request)
    caller: Caller = request.state.caller
    return caller


Who = Annotated[Caller, Depends(authenticate)]


async def check_credential(request: Request) -> Caller:
    bearer = await BEARER(request)
    if not (token := bearer and await request.app.state.tokens.find(bearer.credentials)):
        raise HTTPException(401, ADVICE, headers={"WWW-Authenticate": "Bearer"})
    named = named_tenant(request)
    if named is not None and not re.fullmatch(TENANT_PATTERN, named):
        raise UserError("tenant: must be one name of up to 64 letters, digits, _ and -")
    caller = caller_of(token, named)
    require_role(caller, least_role(request.scope["route"].openapi_extra))
    return caller


def named_tenant(request: Request) -> str | None:
    named: str | None = getattr(request.state, "named_tenant", None)
    return named


def tenant_of_task(request: Request, task: Task) -> str:
    if task.tenant and named_tenant(request) not in (None, task.tenant):
        raise UserError("tenant: the task names another one than the request does")
    return tenant_for(request.state.caller, task.tenant)


class TenantParameter:
    """Middleware that takes `?tenant=` for every route, also one that refuses unknown filters."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        query = QueryParams(scope["query_string"])
        if "tenant" in query:
            Request(scope).state.named_tenant = ",".join(query.getlist("tenant"))
            rest = [pair for pair in query.multi_items() if pair[0] != "tenant"]
            scope["query_string"] = str(QueryParams(rest)).encode()
        await self._app(scope, receive, send)
