"""How hosts share out the agents. Each works it out alone, and all agree."""

from collections.abc import Collection
from functools import lru_cache
from hashlib import blake2b


def host_of(agent: str, hosts: Collection[str]) -> str:
    """Picks a host by rendezvous hashing, so one that comes or goes moves only its own agents."""
    return max(hosts, key=lambda host: _affinity(agent, host))


@lru_cache(maxsize=16_384)
def _affinity(agent: str, host: str) -> bytes:
    return blake2b(f"{agent} {host}".encode(), digest_size=8).digest()
