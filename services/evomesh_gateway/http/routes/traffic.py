"""Who is talking to whom. The gateway listens to the mesh only while somebody watches."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator

from fastapi.sse import ServerSentEvent
from nats.aio.client import Client
from nats.aio.msg import Msg
from pydantic import ValidationError

from evomesh.api.status import Hop
from evomesh.bus import subjects
from evomesh.bus.consumer import OUTAGES
from evomesh.messages.agent import Envelope
from evomesh_gateway.http.sse import server_sent


async def stream_hops(bus: Client) -> AsyncGenerator[ServerSentEvent, None]:
    """Streams who sends to whom, as server-sent events. What the agents say is not passed on."""
    hops: asyncio.Queue[Hop] = asyncio.Queue(maxsize=1000)

    async def note(message: Msg) -> None:
        _, sender, receiver = message.subject.split(".")
        with contextlib.suppress(ValidationError, asyncio.QueueFull):  # a slow reader misses some
            task = Envelope.model_validate_json(message.data).task_id
            hops.put_nowait(Hop(sender=sender, receiver=receiver, task=task))

    subscription = await bus.subscribe(subjects.MESH.at(), cb=note)
    try:
        async for event in server_sent(hops):
            yield event
    finally:
        with contextlib.suppress(*OUTAGES):
            await asyncio.shield(subscription.unsubscribe())  # the request is being cancelled
