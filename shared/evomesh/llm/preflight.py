"""What an endpoint's list of models proves, free of charge."""

import asyncio

from evomesh.config.endpoint import Endpoint
from evomesh.llm import error_messages
from evomesh.llm.credentials import credentials
from evomesh.llm.error_kinds import ApiError, Cause
from evomesh.llm.sending.transport import Connection

CHECK_SECONDS = 8.0


async def served_models(endpoint: Endpoint, connection: Connection) -> list[str]:
    """Lists the server's models: none, if it shows this key no list. Raises if nothing answers."""
    listing = await _listing(endpoint, connection)
    if isinstance(listing, list):
        return listing
    if listing.cause is Cause.UNREACHABLE:
        raise error_messages.endpoint_fault(endpoint, listing)
    return []


async def is_settled(endpoint: Endpoint, connection: Connection, served: list[str]) -> bool:
    # Ollama lists a model named without a tag under its default tag.
    if endpoint.model not in served and f"{endpoint.model}:latest" not in served:
        return False
    if not credentials(endpoint):
        return True
    # llama.cpp shows its list to anyone, and then the list says nothing of the key.
    keyless = await _listing(endpoint, connection, anonymous=True)
    return isinstance(keyless, ApiError) and keyless.cause in (Cause.KEY, Cause.FORBIDDEN)


def check_seconds(endpoint: Endpoint) -> float:
    return min(CHECK_SECONDS, endpoint.call_seconds)


async def _listing(
    endpoint: Endpoint, connection: Connection, *, anonymous: bool = False
) -> list[str] | ApiError:
    try:
        async with asyncio.timeout(check_seconds(endpoint)):
            return await connection.models(anonymous=anonymous)
    except TimeoutError:
        return ApiError(None, f"no answer in {check_seconds(endpoint):g} seconds")
