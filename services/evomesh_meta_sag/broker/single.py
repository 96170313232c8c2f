"""Puts rules in force at the broker, and does not return until it has confirmed them."""

import asyncio
import json
import shutil
import tempfile
from abc import ABC, abstractmethod
from pathlib import Path

import nats.errors
from filelock import FileLock, Timeout

from evomesh.bus.auth_config import BROKER_FILE, RULES_FILE, BrokerRules
from evomesh.bus.connection import Bus
from evomesh.config.settings import Settings
from evomesh.errors import Unavailable
from evomesh.local_files.atomic import write_atomically


class Broker(ABC):
    def __init__(self, system: Bus, settings: Settings) -> None:
        self._system = system
        self._folder = settings.folder.broker
        self._nats_server = settings.nats_server
        self.rules = BrokerRules.read(self._folder / RULES_FILE)
        self.confirmed = False  # whether the broker is known to enforce `rules`

    async def deploy(self, rules: BrokerRules) -> None:
        if not self._system.client.is_connected:
            raise Unavailable("The broker is away.")
        rules = rules.replace(generation=self.rules.generation + 1)
        await self._check(rules.render())
        self.confirmed = False
        await self._enforce(rules)
        self.rules, self.confirmed = rules, True

    @abstractmethod
    async def _enforce(self, rules: BrokerRules) -> None: ...

    async def _check(self, text: str) -> None:
        """Has nats-server check the rules, since a broker with a bad file would not start again."""
        with tempfile.TemporaryDirectory() as scratch:
            candidate = shutil.copy(self._folder / BROKER_FILE, scratch)
            Path(scratch, RULES_FILE).write_text(text, encoding="utf-8")
            check = await asyncio.create_subprocess_exec(
                *(self._nats_server, "-t", "-c", candidate),
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.STDOUT,
            )
            verdict, _ = await check.communicate()
        if check.returncode:
            raise Unavailable(f"nats-server rejects the new rules: {verdict.decode().strip()}")


class SingleBroker(Broker):
    """One server, whose file meta_sag replaces itself."""

    async def _enforce(self, rules: BrokerRules) -> None:
        self._replace(self.rules.generation, rules)
        try:
            await self._reload(rules.tag)
        except Unavailable:
            # The number is spent, so that a late reply can never confirm other rules.
            self.rules = self.rules.replace(generation=rules.generation + 1)
            self._replace(rules.generation, self.rules)
            raise

    def _replace(self, expected: int, rules: BrokerRules) -> None:
        """Writes the rules, unless the file's generation is another.

        So a deposed leader cannot bring old rules back.
        """
        file = self._folder / RULES_FILE
        try:
            with FileLock(self._folder / "rules.lock", blocking=False):
                found = BrokerRules.read(file)
                if found.generation != expected:
                    self.rules = found
                    raise Unavailable("Another replica has changed the rules.")
                write_atomically(file, rules.render())
        except (Timeout, OSError) as error:
            raise Unavailable(f"Cannot write the broker's rules: {error}") from error

    async def _reload(self, tag: str) -> None:
        request = self._system.client.request
        try:
            server = json.loads((await request("$SYS.REQ.SERVER.PING.IDZ", timeout=5)).data)["id"]
            reply = json.loads((await request(f"$SYS.REQ.SERVER.{server}.RELOAD", timeout=10)).data)
        except nats.errors.Error as error:
            raise Unavailable("The broker did not confirm the new rules.") from error
        if "error" in reply or tag not in reply["server"].get("tags", ()):
            raise Unavailable(f"The broker did not take the new rules: {reply.get('error')}")
