"""Bus keys. The broker's files hold only the public halves."""

import hmac
import secrets

import nkeys


def new_seed() -> str:
    return _seed_from(secrets.token_bytes(32))


def agent_seed(agent_secret: str, agent: str) -> str:
    """Derives an agent's seed. It is not stored, so any host can run an agent that is new."""
    return _seed_from(hmac.digest(agent_secret.encode(), agent.encode(), "sha256"))


def public_key(seed: str) -> str:
    key: bytes = nkeys.from_seed(seed.encode()).public_key
    return key.decode()


def _seed_from(entropy: bytes) -> str:
    seed: bytes = nkeys.encode_seed(entropy, nkeys.PREFIX_BYTE_USER)
    return seed.decode()
