"""How routes read a request: as JSON whatever its content type, and up to a limit on size."""

from collections.abc import Callable, Coroutine, Mapping
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.routing import APIRoute
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Receive, Scope, Send

from evomesh.validation import decode_object
from evomesh_gateway.access.requests import authenticate

Wait = Annotated[float, Query(ge=0, le=3600, description="Seconds to wait for a final result")]


def api_router(prefix: str = "/v1") -> APIRouter:
    """Makes a router whose routes may take typed bodies."""
    return APIRouter(prefix=prefix, route_class=JsonRoute)


class JsonRoute(APIRoute):
    """A route that checks the token first, and then decodes a body as the bus and task files do."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle, parameter = super().get_route_handler(), self.body_field
        if parameter is None:
            return handle

        async def handle_json(request: Request) -> Response:
            await authenticate(request)
            decoded = _DecodedRequest(request.scope, request.receive)
            if (body := await decoded.body()) or parameter.field_info.is_required():
                decoded.fields = decode_object(body, f"the {parameter.name}")
            return await handle(decoded)

        return handle_json


class _DecodedRequest(Request):
    fields: Mapping[str, object]

    async def json(self) -> Mapping[str, object]:
        return self.fields


class JsonBodies:
    """Middleware that labels every body as JSON, since `curl -d` calls it a form."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = MutableHeaders(scope=scope)
        headers["content-type"] = "application/json"
        # By this header Starlette's size limit would refuse in plain text, past our handlers.
        del headers["content-length"]
        await self._app(scope, receive, send)
