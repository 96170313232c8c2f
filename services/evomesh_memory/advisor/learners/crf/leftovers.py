"""Accounts for the text around the tagged values, by what the job's cases leave untagged."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from evomesh.answers.compare.fields import FieldPath
from evomesh_memory.advisor.cases.parts import Values
from evomesh_memory.advisor.cases.tokens import Span, Tokens, shape

VALUE_SHARE = 0.8  # of a word's or a shape's uses, from which it is taken for a value
FIELD_SHARE = 0.2  # of them, from which it may be this field's
STOPS = frozenset(".!?:。！？।؟")  # noqa: RUF001
PAUSES = STOPS | frozenset(",;，、；،")  # noqa: RUF001

Uses = Mapping[FieldPath | None, float]  # how often it is in each field's value, or in none
Joint = tuple[FieldPath, int, str]  # a field, a side of its value, and what stands there


@dataclass(frozen=True)
class Leftovers:
    words: Mapping[str, Uses] = field(default_factory=dict)
    shapes: Mapping[str, Uses] = field(default_factory=dict)  # for numbers and unknown words
    joints: frozenset[Joint] = frozenset()

    def rivals(self, tokens: Tokens, values: Values) -> Iterator[tuple[FieldPath, int]]:
        """Gives each untagged token that may belong to a field's value, or be another."""
        spans = _spans(tokens, values)
        owners = _owners(spans)
        for path, found in spans.items():
            further = [
                [
                    at
                    for at, side in _ends(one)
                    if at not in owners and self._joins(tokens, path, at, side)
                ]
                for one in found
            ]
            if all(further):  # or the value also stands somewhere by itself
                yield from ((path, at) for one in further for at in one)
        for at, word, form in _words(tokens):
            uses = self.words.get(word) or self.shapes.get(form, {})
            # One more use for no field, so that a word or two prove nothing.
            total = sum(uses.values()) + (word not in self.words)
            if at not in owners and sum(n for p, n in uses.items() if p) >= VALUE_SHARE * total:
                yield from ((p, at) for p, n in uses.items() if p and n >= FIELD_SHARE * total)

    def _joins(self, tokens: Tokens, path: FieldPath, at: int, side: int) -> bool:
        """Tells whether the token beside a value may make it a longer word, name or amount."""
        if (joint := _joint(tokens, at, side)) == "word":
            return None not in self.words.get(tokens.found[at][0].casefold(), {})
        return bool(joint) and (path, side, joint) not in self.joints


def learn_leftovers(cases: Iterable[tuple[Tokens, Values]]) -> Leftovers:
    uses: dict[tuple[str, str], Counter[FieldPath | None]] = defaultdict(Counter)
    joints: set[Joint] = set()
    for tokens, values in cases:
        spans = _spans(tokens, values)
        owners = _owners(spans)
        for at, word, form in _words(tokens):
            uses[word, form][owners.get(at)] += 1
        ends = ((p, *end) for p, found in spans.items() for one in found for end in _ends(one))
        joints |= {(path, side, _joint(tokens, at, side)) for path, at, side in ends}
    words: dict[str, Counter[FieldPath | None]] = defaultdict(Counter)
    shapes: dict[str, dict[FieldPath | None, float]] = defaultdict(lambda: defaultdict(float))
    for (word, form), counts in uses.items():
        if not word.isdecimal():
            words[word] += counts
        for owner, count in counts.items():  # a common word says no more of a new one than a rare
            shapes[form][owner] += count / (1 if word.isdecimal() else counts.total())
    return Leftovers(dict(words), dict(shapes), frozenset(joints))


def _spans(tokens: Tokens, values: Values) -> dict[FieldPath, list[Span]]:
    return {p: tokens.spans_of(v) for p, v in values.items() if v and isinstance(v, str)}


def _owners(spans: Mapping[FieldPath, list[Span]]) -> dict[int, FieldPath]:
    return {at: path for path, found in spans.items() for one in found for at in range(*one)}


def _ends(span: Span) -> tuple[tuple[int, int], ...]:
    return (span[0] - 1, -1), (span[1], 1)


def _words(tokens: Tokens) -> Iterator[tuple[int, str, str]]:
    """Gives each word's and number's place, spelling and shape."""
    for at, token in enumerate(tokens.found):
        if token[0][0].isalnum():
            opens = "\n" in tokens.gap(at) or tokens.found[at - 1][0] in STOPS
            is_capital_anyway = opens and token[0].istitle()
            yield at, token[0].casefold(), "opening" if is_capital_anyway else shape(token[0])


def _joint(tokens: Tokens, at: int, side: int) -> str:
    """Describes the token beside a value, or gives nothing if the value plainly ends there."""
    near, far = (tokens.gap(at + (side < 0)), tokens.gap(at + (side > 0)))
    if "\n" in near:
        return ""
    token = tokens.found[at][0]
    beyond = "" if far else shape(tokens.found[at + side][0])[0]
    if token in PAUSES and (beyond in ("", "字", *PAUSES) or (near and side < 0)):
        return ""
    if token[0].isalpha() and (near or shape(token) == "字"):
        return "word"
    return f"{bool(near)} {shape(token)[0]} {beyond}"
