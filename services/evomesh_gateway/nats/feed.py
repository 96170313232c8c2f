"""Answers a client's request on the bus for the feed of results."""

import contextlib

import nats.errors
from nats.aio.msg import Msg
from pydantic_core import to_json

from evomesh.api.tasks import FeedRequest
from evomesh.bus import subjects
from evomesh.bus.consumer import UNANSWERED
from evomesh.errors import UserError
from evomesh.runtime.service import Service
from evomesh.validation import parse_as
from evomesh_gateway.feed import ResultFeed


async def serve_feed(service: Service, feed: ResultFeed) -> None:
    async def answer(request: Msg) -> None:
        tenant = subjects.tenant_of(request.subject)
        if not request.reply.startswith(f"{subjects.client_inbox(tenant)}."):
            return  # the gateway may publish where the asker may not
        try:
            wanted = parse_as(FeedRequest, request.data or b"{}", "the request")
            reply = to_json(await feed.page(tenant, wanted))
        except (UserError, *UNANSWERED) as error:
            reply = to_json({"detail": str(error) or "NATS does not answer."})
        with contextlib.suppress(nats.errors.Error):  # the asker then runs out of time
            await service.bus.client.publish(request.reply, reply)

    for subject in (subjects.RESULTS, subjects.TENANT_RESULTS):
        await service.serve(subject.at(), answer, group=service.name)
