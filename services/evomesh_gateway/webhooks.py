"""Sends the feed of results to the operator's receivers, as Standard Webhooks has it."""

import asyncio
import logging
import os
import random
import re
import time
from datetime import UTC, datetime

import httpx2
from pydantic_core import to_json
from standardwebhooks import Webhook

from evomesh.api.status import WebhookState
from evomesh.config.proxy import proxy_for
from evomesh.config.timing import timing
from evomesh.messages.requests import FeedEntry, FeedQuery
from evomesh.runtime.leader_election import take_turn
from evomesh.runtime.service import Service
from evomesh.storage import store
from evomesh_gateway.feed import ResultFeed

STATES = store.Table(store.WEBHOOKS, "states", WebhookState)
REPLY_SECONDS = 20
WAIT_SECONDS = 30
PAGE_SECONDS = 1  # then the feed is read again, since a task in it may have been forgotten
LONGEST_PAUSE = 30
LONGEST_RETRY_AFTER = 3600
_SECRET = re.compile(r"(whsec_)?([A-Za-z0-9+/]{4}){8,}([A-Za-z0-9+/]{2,3}=*)?")

log = logging.getLogger(__name__)


class Undelivered(Exception):
    def __init__(self, cause: str, pause: float = 0) -> None:
        super().__init__(cause)
        self.pause = pause  # that the receiver asked for


def start_webhooks(service: Service, feed: ResultFeed) -> None:
    for name in () if service.settings.dormant else service.settings.receivers:
        service.every(timing.report, Sender(service, feed, name).send_next)


async def read_webhooks(service: Service) -> dict[str, WebhookState]:
    """A receiver that has been given to another tenant starts afresh."""
    receivers = service.settings.receivers
    stored = await STATES.some(service.redis, receivers)
    return {name: WebhookState(tenant=one.tenant) for name, one in receivers.items()} | {
        name: state for name, state in stored.items() if state.tenant == receivers[name].tenant
    }


class Sender:
    """Moves one receiver's cursor through the feed. Replicas of the gateway take turns at it."""

    def __init__(self, service: Service, feed: ResultFeed, name: str) -> None:
        self._service, self._feed, self._name = service, feed, name
        self._receiver = service.settings.webhooks[name]
        self._turns = store.Prefix(store.WEBHOOKS.key("turn", name), service.name)
        self._http = httpx2.AsyncClient(
            timeout=None,
            proxy=proxy_for(str(self._receiver.url)),
            trust_env=False,
            verify=httpx2.create_ssl_context(),  # made apart, so that SSL_CERT_FILE counts
        )
        service.closing.push_async_callback(self._http.aclose)
        self._pause = 0.0

    async def send_next(self) -> None:
        async with take_turn(self._service.redis, self._turns):
            while await self._send_page():
                pass
            await asyncio.sleep(self._pause * random.uniform(1, 1.2))

    async def _send_page(self) -> bool:
        """Tells whether more entries wait."""
        state = (await read_webhooks(self._service))[self._name]
        query = FeedQuery(tenant=state.tenant, after=int(state.cursor))
        entries = await self._feed.entries(query, WAIT_SECONDS)
        stale_at, left, error = time.monotonic() + PAGE_SECONDS, list(entries), None
        try:
            while left and time.monotonic() < stale_at:
                await self._post(left[0])
                state, self._pause = state.replace(cursor=str(left.pop(0).number)), 0
        except Undelivered as failure:
            error = f"The webhook {self._name} {failure}."
            self._pause = failure.pause or min(2 * self._pause or timing.retry, LONGEST_PAUSE)
            if error != state.error:
                log.warning(error)
        state = state.replace(error=error, waiting_since=left[0].time if left else None)
        await STATES.write(self._service.redis, {self._name: state})
        return not error and (bool(left) or len(entries) == query.limit)

    async def _post(self, entry: FeedEntry) -> None:
        when, now = datetime.fromtimestamp(entry.time, UTC), datetime.now(UTC)
        body = to_json({"type": "task.result", "timestamp": when, "data": entry.result})
        name = f"msg_{entry.number}"
        headers = {
            "content-type": "application/json",
            "webhook-id": name,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": " ".join(key.sign(name, now, body) for key in self._keys()),
        }
        request = self._http.stream("POST", str(self._receiver.url), content=body, headers=headers)
        try:
            async with asyncio.timeout(REPLY_SECONDS), request as response:
                async for _ in response.aiter_raw():  # or the connection could not be used again
                    pass
        except (httpx2.RequestError, TimeoutError) as error:  # its words may hold the address
            raise Undelivered(f"does not answer ({type(error).__name__})") from error
        if not response.is_success:
            asked = re.fullmatch("[0-9]{1,9}", response.headers.get("retry-after", ""))
            pause = min(int(asked[0]), LONGEST_RETRY_AFTER) if asked else 0
            raise Undelivered(f"answers with the status {response.status_code}", pause)

    def _keys(self) -> list[Webhook]:
        secrets = os.environ.get(self._receiver.secret_env, "").split()
        if not secrets or not all(map(_SECRET.fullmatch, secrets)):
            raise Undelivered(
                "needs a secret in the variable that secret_env names: whsec_ and then at least "
                "24 random bytes in base64"
            )
        return list(map(Webhook, secrets))
