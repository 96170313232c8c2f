"""What several routes read from a request."""

from typing import Annotated

from fastapi import Query, Request

from evomesh.validation import MAX_BODY_BYTES

Wait = Annotated[float, Query(ge=0, le=3600, description="Seconds to wait for a final result")]


async def bounded_body(request: Request) -> bytes:
    """Stops reading just past the limit, which is enough for the body to be refused."""
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            break
    return bytes(body)
