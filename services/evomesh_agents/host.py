"""Runs this host's share of the agents that meta_sag has admitted."""

import asyncio
import contextlib
import logging
import secrets
import time
from collections.abc import Collection

from evomesh.bus import subjects
from evomesh.bus.consumer import OUTAGES
from evomesh.bus.nkeys import agent_seed
from evomesh.config.paths import AGENT_SECRET
from evomesh.config.timing import timing
from evomesh.llm.client import ModelClient
from evomesh.llm.types import EndpointError
from evomesh.messages.agent import HEARTBEAT_SECONDS
from evomesh.runtime.service import Service
from evomesh.storage import pool, store, tables
from evomesh_agents.agent import HostedAgent
from evomesh_agents.model_caller import TimedEndpoint
from evomesh_agents.outage_reporter import OutageReporter
from evomesh_agents.sharding import host_of

JOIN_SECONDS = 3
WATCH_SECONDS = 3  # between looks at a model that seems well
HOSTING_SECONDS = 6  # how long its word holds that it is alive, and that it runs an agent
HOSTS_KEY = store.HOSTED.key("hosts")

log = logging.getLogger(__name__)


class Host:
    def __init__(self, service: Service) -> None:
        self.ready = False
        self._service = service
        self.models = {e.name: ModelClient(e) for e in service.settings.endpoints(service.name)}
        self._endpoints = {
            name: TimedEndpoint(m, service.settings.meta) for name, m in self.models.items()
        }
        self._members: dict[str, HostedAgent] = {}
        self._name = secrets.token_hex(8)
        self._leaving: list[HostedAgent] = []
        self._announced: set[str] = set()
        self._next_announcement = 0.0

    async def open(self) -> None:
        if self._service.settings.embedded:
            await self._wait_for_embedded_model()
        changed = await self._service.bus.notices(subjects.ROSTER_CHANGED)
        self._service.every(HOSTING_SECONDS / 3, self._follow_roster, changed, while_busy=0.25)
        self._service.every(HEARTBEAT_SECONDS, self._beat)
        for model in self.models.values():
            reporter, availability = OutageReporter(self._service.redis, model), model.availability
            for work in (reporter.report, availability.probe_if_due):
                sooner = availability.notices()
                self._service.every(WATCH_SECONDS, work, sooner, while_busy=timing.outage_report)

    async def close(self) -> None:
        with contextlib.suppress(*OUTAGES):
            async with asyncio.timeout(1):
                await self._service.redis.zrem(HOSTS_KEY, self._name)
        for member in (*self._members.values(), *self._leaving):
            await member.bus.close()
        for model in self.models.values():
            await model.close()

    async def _wait_for_embedded_model(self) -> None:
        """Waits for the embedded model, which may still be downloading, so that no task fails."""
        [model] = self.models.values()
        log.info("Waiting for the embedded model")
        while True:
            try:
                return await model.check()
            except EndpointError:
                await asyncio.sleep(0.25)

    async def _follow_roster(self) -> bool:
        """Starts and stops agents to match the roster.

        Returns True while something may change unannounced, as when another host dies.
        """
        reads = self._service.redis.pipeline()
        reads.hkeys(tables.AGENT_STATUSES.key)
        reads.hgetall(tables.AGENTS.key)
        reads.zrangebyscore(HOSTS_KEY, time.time(), "+inf")
        admitted, rows, hosts = await reads.execute()
        roster, hosts = tables.AGENTS.rows(rows), {*hosts, self._name}
        mine = {agent for agent in admitted if host_of(agent, hosts) == self._name}
        for model in self.models.values():
            model.share_among(len(hosts))
        await self._stop_others(mine, admitted)
        for agent in sorted(mine & roster.keys()):
            if endpoint := self._endpoints.get(roster[agent].model):
                if agent not in self._members:
                    await self._start_agent(agent, endpoint)
                    # The first come all together, or a task that waits would get part of a team.
                    if self._announced:
                        await self._announce()
                self._members[agent].caller.endpoint = endpoint
        await self._announce()
        self.ready = bool(admitted) and self._members.keys() >= mine & roster.keys()
        return len(hosts) > 1 or bool(self._leaving) or self._announced != self._members.keys()

    async def _stop_others(self, mine: Collection[str], admitted: Collection[str]) -> None:
        """Stops the agents that another host now runs, once they have finished their sessions."""
        self._leaving += [self._members.pop(agent) for agent in self._members.keys() - mine]
        for member in list(self._leaving):
            # A retired agent would try to reconnect for ever.
            gone = member.bus.name not in admitted or not member.bus.client.is_connected
            if gone or await member.wind_down():
                self._leaving.remove(member)
                await member.bus.close()

    async def _start_agent(self, agent: str, endpoint: TimedEndpoint) -> None:
        member = HostedAgent(agent, endpoint, self._endpoints, self._service)
        try:
            # It may have been retired since the roster was read, and would try to connect for ever.
            async with asyncio.timeout(JOIN_SECONDS):
                await member.join(agent_seed(self._service.secret(AGENT_SECRET), agent))
        except TimeoutError:
            await member.bus.close()
            await self._announce()  # those before it need not wait for it
            raise
        self._members[agent] = member
        log.info("%s is on the bus, with the model %s", agent, endpoint.name)

    async def _announce(self) -> None:
        now = time.time()
        connected = {a for a, member in self._members.items() if member.bus.client.is_connected}
        is_due = now >= self._next_announcement
        async with self._service.redis.pipeline() as transaction:
            if news := connected if is_due else connected - self._announced:
                transaction.zadd(pool.HOSTED_KEY, dict.fromkeys(news, now + HOSTING_SECONDS))
            if is_due:
                transaction.zadd(HOSTS_KEY, {self._name: now + HOSTING_SECONDS})
                for key in (pool.HOSTED_KEY, HOSTS_KEY):
                    transaction.zremrangebyscore(key, 0, now)
            await transaction.execute()
        if is_due:
            self._next_announcement = now + HOSTING_SECONDS / 4
        self._announced = connected

    async def _beat(self) -> None:
        for member in (*self._members.values(), *self._leaving):
            await member.beat()
