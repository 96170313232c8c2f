"""Splits text into the words and numbers by which a quotation is known, however it is spelt."""

import json
import re
import unicodedata
from collections.abc import Iterator, Set
from contextlib import suppress

import regex

_JSON_STRING = re.compile(r'"((?:[^"\\\n]|\\.)*)"?')  # a reply that was cut off leaves one open
_ESCAPES = re.compile(r"(?:\\u[0-9a-fA-F]{4}|\\[nrt])+")
_ACCENTS = regex.compile(r"[\u0300-\u036f\p{Cf}]")
_FOREIGN_DIGIT = re.compile(r"(?![0-9])\d")
_THOUSANDS_MARK = re.compile(r"(?<=\d)[ ,.'](?=\d{3}(?!\d))")
_DIGIT_MARK = re.compile(r"(?<=\d)[ ,./'-](?=\d)")
# These scripts do not mark where a word ends, so every short stretch of them stands for one.
_SYLLABLES = r"\p{Han}\p{Hangul}"
_LETTERS = r"\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_STRETCHES = {"syllables": (2, 3), "letters": (3, 4)}
_RUN = regex.compile(
    rf"(?P<syllables>[{_SYLLABLES}]+)|(?P<letters>[{_LETTERS}]+)"
    rf"|(?P<word>[[\p{{L}}\p{{M}}\p{{N}}]--[{_SYLLABLES}{_LETTERS}]]+)",
    regex.VERSION1,
)
_PART = re.compile(r"\d{3,}|\D{3,}")  # of a code such as "ab4410"
_JSON_WORDS = {"null", "true", "false"}


def terms_of(text: str) -> set[str]:
    return set(_split(_spellings(text))) - _JSON_WORDS


def terms_among(text: str, wanted: Set[str]) -> set[str]:
    """Gives the wanted terms that the text holds. It is quick where there are none."""
    spelt = _spellings(text)
    likely = {term for term in wanted if term in spelt}
    return likely and likely.intersection(_split(spelt))


def _spellings(text: str) -> str:
    """Drops case, accents and JSON's escapes, and adds the numbers without their marks."""
    if "\\" in text:
        text = _JSON_STRING.sub(_decoded, text)
        # A backslash that is left may begin an escape, or come before a name, as in CORP\tanaka.
        text = "\n".join({text, _ESCAPES.sub(lambda run: json.loads(f'"{run[0]}"'), text)})
    if not text.isascii():
        text = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text)))
        text = _FOREIGN_DIGIT.sub(lambda digit: str(int(digit[0])), text)
    text = text.casefold()
    return "\n".join({text, _THOUSANDS_MARK.sub("", text), _DIGIT_MARK.sub("", text)})


def _decoded(string: re.Match[str]) -> str:
    with suppress(ValueError):
        return '"' + str(json.loads(f'"{string[1]}"', strict=False)) + '"'
    return string[0]


def _split(text: str) -> Iterator[str]:
    for found in _RUN.finditer(text):
        run = found[0]
        if found.lastgroup == "word":
            yield from (run, *_PART.findall(run))
            continue
        for size in _STRETCHES[str(found.lastgroup)]:
            yield from (run[at : at + size] for at in range(max(1, len(run) - size + 1)))
