"""Passes a request or a reply too large for one message: its receiver fetches the pieces."""

import asyncio
import contextlib
import secrets

import nats.errors
from nats.aio.client import Client
from nats.aio.msg import Msg

from evomesh.bus import subjects

HEADER = "Evomesh-Pieces"
PIECE_BYTES = 4 * 1024 * 1024
OFFER_SECONDS = 120


class LargeBodies:
    def __init__(self, client: Client, owner: str) -> None:
        self._client = client
        self._owner = owner
        self._offers: set[asyncio.Task[None]] = set()

    async def pack(self, body: bytes) -> tuple[bytes, dict[str, str] | None]:
        """Gives the payload and the headers to send: the body itself, or where to fetch it."""
        if len(body) <= PIECE_BYTES:
            return body, None
        subject, starts = (
            subjects.PIECE.at(self._owner, secrets.token_hex()),
            range(0, len(body), PIECE_BYTES),
        )
        requests = await self._client.subscribe(subject)

        async def serve() -> None:
            with contextlib.suppress(nats.errors.Error):
                try:
                    for start in starts:
                        request = await requests.next_msg(OFFER_SECONDS)
                        await self._client.publish(request.reply, body[start : start + PIECE_BYTES])
                finally:
                    await requests.unsubscribe()

        offer = asyncio.create_task(serve())
        self._offers.add(offer)
        offer.add_done_callback(self._offers.discard)
        return subject.encode(), {HEADER: str(len(starts))}

    async def unpack(self, message: Msg) -> bytes:
        if not (count := (message.headers or {}).get(HEADER)):
            return message.data
        subject = message.data.decode()
        pieces = [
            await self._client.request(subject, b"{}", OFFER_SECONDS) for _ in range(int(count))
        ]
        return b"".join(piece.data for piece in pieces)
