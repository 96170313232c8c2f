"""Spells a word as a pattern that SQLite and PostgreSQL both match in any letter case.

A database's own `lower` depends on its locale, and may know only ASCII.
"""

import re
import unicodedata
from collections import defaultdict
from functools import cache

_LAST_CASED = 0x1E943
_DOTTED_I = "i\N{COMBINING DOT ABOVE}"  # how the Turkish capital folds


def caseless_pattern(word: str) -> str:
    letters = re.findall("ss|.", unicodedata.normalize("NFC", _folded(word)), re.DOTALL)
    # Folding takes a ligature apart, so the word as it was typed is an option too.
    return f"{''.join(map(_any_spelling, letters))}|{re.escape(word)}"


def _any_spelling(letter: str) -> str:
    spellings = {letter, *_spellings().get(letter, ())}
    spellings |= {unicodedata.normalize("NFD", one) for one in spellings}
    options = sorted(map(re.escape, spellings - {"ss"}))
    return f"(?:{'|'.join([*options, _any_spelling('s') * 2] if letter == 'ss' else options)})"


def _folded(text: str) -> str:
    return text.casefold().replace(_DOTTED_I, "i").replace("\N{LATIN SMALL LETTER DOTLESS I}", "i")


@cache
def _spellings() -> dict[str, list[str]]:
    """Maps each folded letter to the others that fold to it."""
    found = defaultdict(list, {"i": [_DOTTED_I]})
    for letter in map(chr, range(_LAST_CASED + 1)):
        if (folded := _folded(letter)) != letter:
            found[unicodedata.normalize("NFC", folded)].append(letter)
    return found
