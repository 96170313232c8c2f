"""What a text says that an embedding misses: its very words, negations and amounts."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property

_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W\d_{_UNSPACED}]+(?:'[a-z]+)?")
_CLAUSE_END = re.compile(r"[.,;:!?\n。、]|\b(?:but|and|so|because)\b")
_NEGATION = re.compile(
    r"\b(?:\w+n't|(?:do|does|did|is|was|are|has|have|ca|wo|would|could|should)nt|cannot|unable"
    r"|not?|never|neither|nor|none|nothing|nobody|without|refrain|avoid|rather than|instead of"
    r"|nicht|kein\w*|nie|ohne|ne|pas|jamais|sans|nunca|não|non|niet|geen|inte|ikke|не|нет|لا)\b"
    r"|[不没沒别別勿않]|ない|ません"
)
_FILLER = re.compile(r"want\w*|need\w*|wish\w*|like|longer|going|have|been|ever|your|that|\w+ly")
_NEGATED_WORDS = 6  # how far a negation reaches in its clause
_STEM_LETTERS = 4
_DIGITS = re.compile(r"\d+(?:,\d{3})*(?:[.,]\d+)?")
_UNITS = "two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen"
_TEENS = "sixteen seventeen eighteen nineteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_NUMBER_WORDS = {
    **{word: n for n, word in enumerate(f"{_UNITS} {_TEENS}".split(), 2)},
    **{word: 10 * n for n, word in enumerate(_TENS.split(), 2)},
    "zero": 0,
    "dozen": 12,
    "hundred": 100,
    "thousand": 10**3,
    "million": 10**6,
}


@dataclass(frozen=True)
class Wording:
    """A text's traits. Each is worked out when it is first needed."""

    text: str

    @cached_property
    def plain(self) -> str:
        text = unicodedata.normalize("NFKC", self.text).casefold()
        return " ".join(text.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").split())

    @cached_property
    def words(self) -> frozenset[str]:
        """Gives its words. Where a script has no spaces, each character is one."""
        return frozenset(_WORD.findall(self.plain))

    @cached_property
    def stems(self) -> frozenset[str]:
        """Gives the beginnings of the longer words, which carry the subject."""
        return frozenset(w[:_STEM_LETTERS] for w in self.words if len(w) >= _STEM_LETTERS)

    def names(self, label: "Wording") -> bool:
        """Tells whether it has all the words and numbers of a label, or else its very signs."""
        if terms := {*label.words, *label.amounts}:
            return terms <= {*self.words, *self.amounts}
        return label.plain in self.plain

    @cached_property
    def is_negated(self) -> bool:
        return bool(_NEGATION.search(self.plain))

    @cached_property
    def negated(self) -> frozenset[str]:
        """Gives the stems that closely follow a negation."""
        return frozenset(stem for stems in self._scopes for stem in stems)

    @cached_property
    def denied(self) -> frozenset[str]:
        """Gives the first stem after each negation, which is mostly its verb."""
        return frozenset(stems[0] for stems in self._scopes if stems)

    @cached_property
    def _scopes(self) -> list[list[str]]:
        return [
            [
                word[:_STEM_LETTERS]
                for word in _WORD.findall(rest)[:_NEGATED_WORDS]
                if len(word) >= _STEM_LETTERS and not _FILLER.fullmatch(word)
            ]
            for clause in (_CLAUSE_END.split(self.plain) if self.is_negated else ())
            for rest in _NEGATION.split(clause)[1:]
        ]

    @cached_property
    def amounts(self) -> tuple[float, ...]:
        """Gives the numbers in it, those in digits first."""
        digits = (re.sub(r",(?=\d{3})", "", one) for one in _DIGITS.findall(self.plain))
        spelt = {word.removesuffix("s") for word in self.words} & _NUMBER_WORDS.keys()
        return (
            *(float(one.replace(",", ".")) for one in digits),
            *sorted(_NUMBER_WORDS[word] for word in spelt),
        )
