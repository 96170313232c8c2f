"""Runs one node of a NATS cluster, and lets it run only while its rules are known to be current."""

import asyncio
import contextlib
import logging
import os
import secrets
import signal
import time

import httpx2

from evomesh.bus.auth_config import BROKER_FILE, RULES_FILE, BrokerRules
from evomesh.bus.consumer import OUTAGES
from evomesh.config.paths import STORE_PASSWORD
from evomesh.config.settings import Settings
from evomesh.errors import Unavailable, UserError
from evomesh.identities import WARDEN
from evomesh.local_files.atomic import write_atomically
from evomesh.storage import store
from evomesh.storage.client import open_store
from evomesh.storage.cluster import (
    GENERATION_KEY,
    NODES,
    RULES_KEY,
    WARDEN_SECONDS,
    Node,
    alive_key,
)
from evomesh_launcher.home_setup import storage_block
from evomesh_launcher.install import programs
from evomesh_launcher.supervisor import Program, Supervisor

NODE = "nats"
NODE_FILE = "node.conf"
MONITOR_PORT = 8222
CONFIRM_SECONDS = 5

log = logging.getLogger(__name__)


class NodeSidecar:
    def __init__(self, settings: Settings) -> None:
        self._home = home = settings.folder
        password = home.secret(WARDEN, STORE_PASSWORD)
        self._redis = open_store(settings.address("redis"), WARDEN, password, settings.tls)
        port = settings.health_port or MONITOR_PORT
        self._monitor = httpx2.AsyncClient(base_url=f"http://127.0.0.1:{port}", trust_env=False)
        self._node = Program(NODE, [programs.nats_server(), "-c", home.broker / NODE_FILE])
        write_atomically(home.broker / NODE_FILE, _configuration(settings, port))
        if not (name_file := home.root / "node").exists():
            write_atomically(name_file, f"{os.uname().nodename}-{secrets.token_hex(4)}")
        self._name = name_file.read_text(encoding="utf-8")
        self._renewed = 0.0

    async def run(self) -> None:
        while True:
            supervisor = Supervisor(self._home, os.environ)  # the node dies with this process
            try:
                await self._watch_over(supervisor)
            except OUTAGES as outage:
                log.warning("The node is stopped: %s", str(outage) or "Redis does not answer.")
            finally:
                supervisor.stop(last=(), seconds=1)
            await asyncio.sleep(0.5)

    async def _watch_over(self, supervisor: Supervisor) -> None:
        await self._renew()  # first, so that any later rules wait for this node
        rules = await self._write_rules()
        await NODES.write(self._redis, {self._name: Node(generation=rules.generation)})
        node = supervisor.start(self._node)
        await self._confirm(rules, supervisor, seconds=120)  # it may have streams to recover
        while node.poll() is None:
            try:
                async with asyncio.timeout(self._seconds_left):
                    await self._renew()
                    current = int(await self._redis.get(GENERATION_KEY) or rules.generation)
            except OUTAGES:
                if self._seconds_left <= 0:
                    raise
            else:
                if current != rules.generation:
                    async with asyncio.timeout(self._seconds_left):
                        rules = await self._write_rules()
                    node.send_signal(signal.SIGHUP)
                    await self._confirm(rules, supervisor, CONFIRM_SECONDS)
            supervisor.revive_broker()
            await asyncio.sleep(0.02)

    @property
    def _seconds_left(self) -> float:
        """Gives the time until the node must stop, well before meta_sag takes it to be down."""
        return self._renewed + WARDEN_SECONDS - 3 - time.monotonic()

    async def _renew(self) -> None:
        if (now := time.monotonic()) > self._renewed + 1:
            await self._redis.set(alive_key(self._name), 1, ex=WARDEN_SECONDS)
            self._renewed = now

    async def _write_rules(self) -> BrokerRules:
        file = self._home.broker / RULES_FILE
        rules = await store.read_one(self._redis, RULES_KEY, BrokerRules)
        if rules is None:  # a new pool: those that `init` wrote, which let the services in
            return BrokerRules.read(file)
        write_atomically(file, rules.render())
        return rules

    async def _confirm(self, rules: BrokerRules, supervisor: Supervisor, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            supervisor.require_alive()
            async with asyncio.timeout(self._seconds_left):
                await self._renew()
                with contextlib.suppress(httpx2.HTTPError):
                    state = (await self._monitor.get("/varz")).raise_for_status().json()
                    if rules.tag in state.get("tags", ()):
                        node = Node(generation=rules.generation, server_id=state["server_id"])
                        return await NODES.write(self._redis, {self._name: node})
            await asyncio.sleep(0.005)
        raise Unavailable("It did not take the new rules.")


def _configuration(settings: Settings, monitor_port: int) -> str:
    """Joins the user's lines with those that `init` wrote."""
    if settings.node_config is None or settings.nats_nodes == 1:
        raise UserError("A warden needs the settings nats_nodes and node_config.")
    folder = settings.folder
    return "\n".join(
        (
            settings.node_config.read_text(encoding="utf-8-sig"),
            f"http: 127.0.0.1:{monitor_port}",
            storage_block(folder),
            f"include ./{BROKER_FILE}\n",
        )
    )
