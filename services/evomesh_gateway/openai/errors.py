"""Errors in OpenAI's shape."""

import json
import re
from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import Request, Response
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException

from evomesh.bus.consumer import UNANSWERED
from evomesh.data import Data
from evomesh.errors import UserError
from evomesh.task import Result

TYPES = {401: "authentication_error", 402: "insufficient_quota", 429: "rate_limit_error"}
CODES = {401: "invalid_api_key", 402: "insufficient_quota", 429: "rate_limit_exceeded"}
FAILED = 502  # the status of a task that got no answer
# The official client would send these again, and for a failed task pay again.
NO_RETRY = {"x-should-retry": "false"}
_NAMED_FIRST = re.compile(r"([\w.\[\]]+)(?:, \w+)*: ")


class Problem(Data):
    message: str
    type: str
    param: str | None
    code: str | None


class OpenAIError(Data):
    error: Problem


ERRORS: dict[int | str, dict[str, Any]] = {
    statuses: {"model": OpenAIError, "description": "An error in OpenAI's shape"}
    for statuses in ("4XX", "5XX")
}


def error_body(status: int, message: str, code: str | None = None) -> OpenAIError:
    """Builds an error. A refusal's message starts with the name of the field at fault."""
    named = _NAMED_FIRST.match(message) if status < 500 else None
    kind = TYPES.get(status, "invalid_request_error" if status < 500 else "server_error")
    parameter, code = named[1] if named else None, code or CODES.get(status)
    return OpenAIError(error=Problem(message=message, type=kind, param=parameter, code=code))


def is_error(result: Result) -> bool:
    """For OpenAI's clients, a reply that their own limit cut off is no error."""
    return result.erased or (result.status == "failed" and result.partial is None)


def failure_body(result: Result) -> OpenAIError:
    code = "erased" if result.erased else result.failure
    return error_body(FAILED, f"Task {result.id} failed: {result.problem}", code)


class OpenAIRoute(APIRoute):
    """A route that gives the usual refusals, a missing token included, in OpenAI's shape."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        refusals: tuple[type[Exception], ...] = (HTTPException, UserError, *UNANSWERED)

        async def in_openais_shape(request: Request) -> Response:
            try:
                return await handle(request)
            except refusals as error:
                return _reshaped(await _usual_response(request, error))

        return in_openais_shape


async def _usual_response(request: Request, error: Exception) -> Response:
    handlers = request.app.exception_handlers
    handler = next(handlers[kind] for kind in type(error).__mro__ if kind in handlers)
    response: Response = await handler(request, error)
    return response


def _reshaped(usual: Response) -> Response:
    status = 400 if usual.status_code == 422 else usual.status_code
    headers = {name: v for name, v in usual.headers.items() if not name.startswith("content-")}
    body = error_body(status, json.loads(bytes(usual.body))["detail"]).model_dump()
    return JSONResponse(body, status, headers | (NO_RETRY if status == 409 else {}))
