"""The calls under `/v1` about credentials."""

from fastapi import APIRouter, Request

from evomesh.api.tokens import Caller, IssuedToken, NewToken, TokenView
from evomesh.errors import UserError
from evomesh.runtime.service import Service
from evomesh.storage.tokens import read_tokens
from evomesh_gateway.access.requests import Who, named_tenant
from evomesh_gateway.access.roles import APP, OPERATOR
from evomesh_gateway.access.tokens import TokenStore
from evomesh_gateway.http.body import api_router


def token_routes(service: Service) -> APIRouter:
    routes, tokens = api_router(), TokenStore(service)

    @routes.get("/me", openapi_extra=APP)
    async def get_caller(who: Who) -> Caller:
        return who

    @routes.post("/tokens", status_code=201, openapi_extra=OPERATOR)
    async def create_token(token: NewToken, request: Request) -> IssuedToken:
        named = named_tenant(request)
        if token.tenant and named not in (None, token.tenant):
            raise UserError("tenant: the token names another one than the request does")
        return await tokens.create(token.replace(tenant=token.tenant or named))

    @routes.get("/tokens", openapi_extra=OPERATOR)
    async def list_tokens(request: Request) -> list[TokenView]:
        named = named_tenant(request)
        return [one for one in await read_tokens(service.redis) if named in (None, one.tenant)]

    @routes.delete("/tokens/{name}", openapi_extra=OPERATOR)
    async def revoke_token(name: str) -> TokenView:
        return await tokens.revoke(name)

    return routes
