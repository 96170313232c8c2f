"""Cuts a text into tokens, in any script."""

import regex

Span = tuple[int, int]  # of tokens; the end is excluded

# Where no space ends a word, or particles are joined to it, each character is a token.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Line_Break=Complex_Context}ー]"
UNSPACED = regex.compile(_UNSPACED)
TOKEN = regex.compile(rf"{_UNSPACED}\p{{M}}*|\d+|[[\p{{L}}\p{{M}}]--{_UNSPACED}]+|\S", regex.V1)


class Tokens:
    def __init__(self, text: str) -> None:
        self.text = text
        self.found = list(TOKEN.finditer(text))

    def __len__(self) -> int:
        return len(self.found)

    def spans_of(self, value: str) -> list[Span]:
        """Finds the value's tokens, however they are spaced."""
        own, wanted = [token[0] for token in self.found], TOKEN.findall(value)
        starts = (at for at, token in enumerate(own) if [token] == wanted[:1])
        return [(at, at + len(wanted)) for at in starts if own[at : at + len(wanted)] == wanted]

    def words(self, span: Span | None) -> str | None:
        return span and self.text[self.found[span[0]].start() : self.found[span[1] - 1].end()]

    def gap(self, at: int) -> str:
        """Gives the white space before a token. The text's ends count as line breaks."""
        is_inside = 0 < at < len(self)
        return self.text[self.found[at - 1].end() : self.found[at].start()] if is_inside else "\n"


def shape(token: str) -> str:
    if token.isdecimal():
        return "9" * min(len(token), 8)
    if not token[0].isalpha():
        return token
    if UNSPACED.match(token):
        return "字"
    return ("XX" if token.isupper() else "Xx" if token[0].isupper() else "xx")[: len(token)]
