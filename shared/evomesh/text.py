"""Shortening text, and digests that stand for it."""

import hashlib

CASE_CHARACTERS = 2000
TEXT_CHARACTERS = 1000


def clipped(text: str, limit: int) -> str:
    """Cuts out the middle of a long text, since a long prompt often closes with its question."""
    return text if len(text) <= limit else f"{text[: limit // 2]} […] {text[-(limit // 2 - 5) :]}"


def sha256_hex(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
