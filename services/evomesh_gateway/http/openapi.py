"""What the OpenAPI description cannot work out from the routes' signatures."""

import copy
from typing import Any

from evomesh.data import Data
from evomesh.task import TENANT_PATTERN
from evomesh_gateway.access.roles import ROLE, least_role


class Refusal(Data):
    detail: str


REFUSALS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Refusal, "description": "Refused, with the cause"},
    "5XX": {"model": Refusal, "description": "A part of the pool is away, or its disk is full"},
}

TENANT_PARAMETER = {
    "name": "tenant",
    "in": "query",
    "description": "The tenant that an admin acts for. Any other token has its own.",
    "schema": {"type": "string", "pattern": TENANT_PATTERN},
}


def with_access(description: dict[str, Any]) -> dict[str, Any]:
    """Adds the token, the least role and `?tenant=` to every call but `/healthz`."""
    whole = copy.deepcopy(description)
    whole["components"]["securitySchemes"] = {"HTTPBearer": {"type": "http", "scheme": "bearer"}}
    for path, calls in whole["paths"].items():
        for call in calls.values() if path != "/healthz" else ():
            call |= {ROLE: least_role(call), "security": [{"HTTPBearer": []}]}
            call.setdefault("parameters", []).append(TENANT_PARAMETER)
    return whole
