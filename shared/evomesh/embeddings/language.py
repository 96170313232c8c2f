"""Tells whether a text is one that the default embedder, which is made for English, can read."""

import re
import unicodedata

NON_LATIN_SHARE = 0.1
TELLING_WORDS = 6  # a shorter text may well have none of the commonest
_COMMONEST = re.compile(
    r"\b(?:the|and|of|to|is|are|you|your|my|it|this|that|with|for|from|not|can|have|has|been"
    r"|what|how|why|when|where|which|please|does|did|would|need|want|get)\b",
    re.IGNORECASE,
)


def is_non_latin(text: str) -> bool:
    """Tells whether more than a name's worth of its letters are of another script."""
    letters = [] if text.isascii() else [unicodedata.name(c, "") for c in text if c.isalpha()]
    return sum("LATIN" not in name for name in letters) > NON_LATIN_SHARE * len(letters)


def seems_foreign(text: str) -> bool:
    """Guesses whether the text is not English. The guess is of use only over many texts."""
    words = re.findall(r"[^\W\d_]{2,}", text)
    return is_non_latin(text) or (len(words) >= TELLING_WORDS and not _COMMONEST.search(text))
