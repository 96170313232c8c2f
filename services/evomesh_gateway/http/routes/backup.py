"""The calls under `/v1` that make a backup of the whole pool, and restore one."""

import sys

from fastapi import APIRouter, Request, Response

from evomesh.api.tokens import RestoredTokens
from evomesh.backups import read_header
from evomesh.bus import subjects
from evomesh.messages.admin import Backup, Ping
from evomesh.runtime.service import Service
from evomesh_gateway.access.roles import OPERATOR
from evomesh_gateway.access.tokens import TokenStore
from evomesh_gateway.http.body import api_router
from evomesh_gateway.http.routes.admin import wait_for_intake
from evomesh_gateway.memory import MemoryClient
from evomesh_gateway.queries.learning import FOLD_SECONDS, learn_within

GZIP = "application/gzip"


def backup_routes(service: Service, memory: MemoryClient) -> APIRouter:
    routes = api_router()

    @routes.get(
        "/backup",
        openapi_extra=OPERATOR,
        response_class=Response,
        responses={200: {"content": {GZIP: {}}}},
    )
    async def make_backup() -> Response:
        await wait_for_intake(service)
        return Response((await memory.order(subjects.BACK_UP, Ping())).content, media_type=GZIP)

    @routes.post("/backup", max_body_size=sys.maxsize, openapi_extra=OPERATOR)
    async def restore_backup(request: Request) -> RestoredTokens:
        header = read_header(content := await request.body())
        await memory.order(subjects.RESTORE_BACKUP, Backup(content=content))
        tokens = await TokenStore(service).restore(header)
        await learn_within(service, FOLD_SECONDS, cases_only=True)
        return tokens

    return routes
