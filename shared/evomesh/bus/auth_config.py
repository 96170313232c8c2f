"""The file of users and permissions that nats-server includes. It holds only public keys."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Self

from pydantic import Field

from evomesh.api.graph import Edge
from evomesh.bus.permissions import (
    Permissions,
    agent_permissions,
    permissions_of,
    tenant_permissions,
)
from evomesh.data import Data

RULES_FILE = "rules.conf"
BROKER_FILE = "nats.conf"


class BrokerRules(Data):
    generation: int = 0
    identities: dict[str, str] = Field(default_factory=dict)  # name: public key
    agents: dict[str, str] = Field(default_factory=dict)
    tenants: dict[str, str] = Field(default_factory=dict)  # public key: its tenant
    edges: tuple[Edge, ...] = ()
    tools: dict[str, tuple[str, ...]] = Field(default_factory=dict)  # agent: its tool servers

    @property
    def tag(self) -> str:
        """Names this generation. The broker echoes it once a reload has put the rules in force."""
        return f"generation:{self.generation}"

    def render(self) -> str:
        """Writes the rules as variables for a block in nats.conf. An empty file lets nobody in."""
        receivers = defaultdict(list)
        for sender, receiver in self.edges:
            receivers[sender].append(receiver)
        users = [_user(key, permissions_of(name)) for name, key in self.identities.items()]
        users += [_user(key, tenant_permissions(tenant)) for key, tenant in self.tenants.items()]
        users += [
            _user(key, agent_permissions(agent, receivers[agent], self.tools.get(agent, ())))
            for agent, key in self.agents.items()
        ]
        # The first line is what `read` takes back, so one rename replaces rules and record alike.
        lines = [f"# {self.model_dump_json()}", f'GEN = ["{self.tag}"]', "USERS = [", *users, "]"]
        return "\n".join(lines) + "\n"

    @classmethod
    def read(cls, path: Path) -> Self:
        first_line, _, _ = path.read_text(encoding="utf-8").partition("\n")
        return cls.model_validate_json(first_line.removeprefix("# "))


def _user(key: str, permissions: Permissions) -> str:
    rights = {"publish": _only(permissions.publish), "subscribe": _only(permissions.subscribe)}
    return "  " + json.dumps({"nkey": key, "permissions": rights})


def _only(allowed: frozenset[str]) -> dict[str, list[str]]:
    # To nats-server, an empty allow list allows everything.
    return {"allow": sorted(allowed)} if allowed else {"deny": [">"]}
