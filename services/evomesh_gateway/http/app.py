"""The HTTP server: the token, errors as statuses, and `/healthz`."""

import contextlib
import socket
import warnings
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

import uvicorn
from fastapi import APIRouter, Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic.warnings import UnsupportedFieldAttributeWarning
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import MAX_BODY_SIZE_SCOPE_KEY

from evomesh.bus.consumer import UNANSWERED
from evomesh.errors import (
    HTTP_STATUSES,
    QueueFull,
    RemoteError,
    Unavailable,
    UserError,
    explain_problems,
)
from evomesh.runtime.service import Service
from evomesh.validation import MAX_BODY_BYTES, TOO_LARGE
from evomesh_gateway.access.requests import TenantParameter, authenticate
from evomesh_gateway.access.roles import APP
from evomesh_gateway.access.tokens import TokenStore
from evomesh_gateway.http.body import JsonBodies
from evomesh_gateway.http.openapi import REFUSALS, with_access
from evomesh_gateway.queries.readiness import Readiness


def build_app(service: Service, *routers: APIRouter) -> FastAPI:
    app = FastAPI(
        title="evomesh",
        version=version("evomesh"),
        openapi_url=None,
        redirect_slashes=False,
    )
    app.state.tokens = TokenStore(service)
    app.add_middleware(JsonBodies)
    app.add_middleware(TenantParameter)
    # FastAPI silences this one too, but our models build their validators only when first used.
    warnings.filterwarnings("ignore", category=UnsupportedFieldAttributeWarning)

    readiness = Readiness(service)

    @app.get("/healthz")
    async def healthz() -> JSONResponse:
        waiting_for = await readiness.waiting_for()
        return JSONResponse({"waiting_for": waiting_for}, 503 if waiting_for else 200)

    @app.get(
        "/openapi.json",
        dependencies=[Depends(authenticate)],
        include_in_schema=False,
        openapi_extra=APP,
    )
    async def openapi() -> dict[str, Any]:
        return with_access(app.openapi())

    for router in routers:
        app.include_router(
            router,
            dependencies=[Depends(authenticate)],
            responses=REFUSALS,
            max_body_size=MAX_BODY_BYTES,
        )
    app.exception_handler(HTTPException)(_http_error)
    app.exception_handler(UserError)(_refusal)
    app.exception_handler(RequestValidationError)(_invalid)
    for outage in UNANSWERED:
        app.add_exception_handler(outage, _outage)
    return app


def listen(host: str, port: int, *, shared: bool) -> socket.socket:
    try:
        return socket.create_server((host, port), backlog=2048, reuse_port=shared)
    except OSError as error:
        raise UserError(f"Cannot listen on {host}:{port}: {error.strerror}.") from error


async def serve(app: FastAPI, listener: socket.socket) -> None:
    config = uvicorn.Config(app, log_config=None, lifespan="off", ws="none", timeout_keep_alive=75)
    server = _Server(config)
    try:
        await server.serve([listener])
    finally:  # uvicorn leaves these open when it is cancelled
        for listening in server.servers if server.started else ():
            listening.close()
        for connection in list(server.server_state.connections):
            connection.transport.abort()


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # they are the service's to handle


async def _refusal(_: Request, error: UserError) -> JSONResponse:
    headers = {"Retry-After": "1"} if isinstance(error, QueueFull) else None
    return JSONResponse({"detail": str(error)}, HTTP_STATUSES.get(type(error), 422), headers)


async def _invalid(_: Request, error: RequestValidationError) -> JSONResponse:
    # A problem's place begins with "body", "query" or "path".
    problems = [problem | {"loc": problem["loc"][1:]} for problem in error.errors()]
    return JSONResponse({"detail": explain_problems(problems)}, 422)


async def _http_error(request: Request, error: HTTPException) -> JSONResponse:
    cause = error.detail
    if error.status_code == 413:
        limit = request.scope[MAX_BODY_SIZE_SCOPE_KEY]
        larger = f"the request is larger than the limit of {limit // 2**20} MiB"
        cause = TOO_LARGE if limit == MAX_BODY_BYTES else larger
    return JSONResponse({"detail": cause}, error.status_code, error.headers)


async def _outage(_: Request, error: Exception) -> JSONResponse:
    is_ours = isinstance(error, Unavailable | RemoteError)
    cause = str(error) if is_ours else "NATS or Redis does not answer."
    return JSONResponse({"detail": cause}, 503, {"Retry-After": "1"})
