"""Tells a request that takes long from one whose service has died with it.

Silence proves nothing, since a busy process is silent too. A request is lost if the broker knows
no replica of the service, or if those that it knows say that they do not have the request.
"""

import asyncio
import contextlib
import secrets
from collections.abc import Iterator

import nats.errors
from nats.aio.client import Client
from nats.aio.msg import Msg

from evomesh.bus import subjects
from evomesh.config.timing import timing
from evomesh.messages.admin import InHand, RequestId

HEADER = "Evomesh-Request"
HEAD_START_SECONDS = 2.0  # for the replica that has the request, over those that have not
ANSWER_SECONDS = 5.0
DENIALS = 2  # in a row, since the service may be reconnecting to the broker


class RequestsInHand:
    """The service's side: the requests that this process has yet to reply to."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._ids: set[str] = set()

    @contextlib.contextmanager
    def holding(self, request: Msg) -> Iterator[None]:
        self._ids.add(request_id := (request.headers or {}).get(HEADER, ""))
        try:
            yield
        finally:
            self._ids.discard(request_id)

    async def tell(self, question: Msg) -> None:
        with contextlib.suppress(ValueError, nats.errors.Error):
            request_id = RequestId.model_validate_json(question.data).id
            if request_id not in self._ids:
                await asyncio.sleep(HEAD_START_SECONDS)
            answer = InHand(is_in_hand=request_id in self._ids)
            await self._client.publish(question.reply, answer.model_dump_json().encode())


async def request_while_in_hand(
    client: Client, service: str, subject: str, body: bytes, seconds: float, headers: dict[str, str]
) -> Msg:
    """Makes the request. It raises TimeoutError after `seconds`, or as soon as it is lost."""
    request_id = secrets.token_hex(8)
    sent = client.request(subject, body, seconds, headers=headers | {HEADER: request_id})
    reply = asyncio.create_task(sent)
    watching = asyncio.create_task(_until_lost(client, service, request_id))
    try:
        await asyncio.wait([reply, watching], return_when=asyncio.FIRST_COMPLETED)
        if not reply.done():
            raise TimeoutError
        return reply.result()
    finally:
        reply.cancel()
        watching.cancel()


async def _until_lost(client: Client, service: str, request_id: str) -> None:
    denials = 0
    while denials < DENIALS:
        await asyncio.sleep(timing.request_check)
        denials = denials + 1 if await _is_denied(client, service, request_id) else 0


async def _is_denied(client: Client, service: str, request_id: str) -> bool:
    question = RequestId(id=request_id).model_dump_json().encode()
    try:
        answer = await client.request(subjects.IN_HAND[service].at(), question, ANSWER_SECONDS)
    except nats.errors.Error as error:
        return isinstance(error, nats.errors.NoRespondersError)
    return not InHand.model_validate_json(answer.data).is_in_hand
