"""What the OpenAPI description cannot work out from the routes' signatures."""

from typing import Any

from evomesh.data import Data


class Refusal(Data):
    detail: str


REFUSALS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Refusal, "description": "Refused, with the cause"},
    "5XX": {"model": Refusal, "description": "A part of the pool is away, or its disk is full"},
}
