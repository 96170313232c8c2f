"""Lays out a prompt so that a server can cache its fixed part: the system message at its start."""

from collections.abc import Sequence

from evomesh.llm.turns import Turn
from evomesh.llm.types import Message
from evomesh.text import sha256_hex
from evomesh.tools import Toolset

# Providers cache nothing under 1,024 tokens, and a token is seldom under two bytes.
_SHORTEST_CACHED_BYTES = 2048


def cache_key(messages: Sequence[Message], tools: Toolset | None, schema: str | None) -> str | None:
    """Digests all that comes before the part that varies, if it is long enough to be cached."""
    if not messages or messages[0].role != "system":
        return None
    parts = (tools.model_dump_json() if tools else "", schema or "", messages[0].content)
    fixed = "".join(parts).encode(errors="replace")
    return sha256_hex(fixed.decode())[:32] if len(fixed) >= _SHORTEST_CACHED_BYTES else None


def with_fixed_part_alone(messages: Sequence[Message]) -> tuple[Message, ...]:
    """Moves what varies out of the system turn, since some caches hold only whole messages.

    It becomes an exchange of its own, as many chat templates refuse or skip a second system turn.
    """
    system = [message for message in messages if message.role == "system"]
    moved = [message.replace(role="user") for message in system if message.movable]
    return (
        *(message for message in system if not message.movable),
        *moved,
        Message(role="assistant", content="Understood." if moved else ""),
        *(message for message in messages if message.role != "system"),
    )


def with_breakpoint(turn: Turn, fixed: str) -> Turn:
    """Marks where the fixed text ends in the first turn."""
    head, _, rest = turn["content"].partition(fixed)
    marked = {"type": "text", "text": head + fixed, "prompt_cache_breakpoint": {"mode": "explicit"}}
    return turn | {"content": [marked, {"type": "text", "text": rest}] if rest else [marked]}
