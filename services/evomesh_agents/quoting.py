"""Tells whether a check's words may hold something of a tool's result. It errs toward yes."""

import re
from collections.abc import Iterable

# In other scripts each letter counts, since some have no spaces.
_WORD = re.compile(r"[a-z]+|[0-9]+|[^\W_]")
_COMMON = "a an and are as at be by for from has in is it no not of on or that the this to was with"


def quotes(text: str, results: Iterable[str], known: Iterable[str]) -> bool:
    """Looks for a word that the text shares with a result, and that was not known before."""
    return bool(_words([text]) & _words(results) - _words([_COMMON, *known]))


def _words(texts: Iterable[str]) -> set[str]:
    return {word for text in texts for word in _WORD.findall(text.casefold())}
