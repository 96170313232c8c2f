"""Finds a field's value in a text, with a conditional random field fitted to the job's cases."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from tempfile import TemporaryFile

import pycrfsuite

from evomesh.answers.compare.fields import FieldPath
from evomesh.answers.spec.checks import TOKEN

Span = tuple[int, int]  # of tokens; the end is excluded
Chances = Mapping[str | None, float]  # of a field's likeliest values; None or "" is no value
Reading = Mapping[FieldPath, Chances]

CANDIDATES = 4
LEAST_CHANCE = 0.001  # that a value starts or ends at a token
MOST_ENDS = 8  # and so many starts
TRAINING = {"c2": 0.1, "max_iterations": 40, "feature.possible_transitions": True}
_EDGE = 2  # tokens that a feature reaches, each way


class Tokenized:
    """A text as the tagger sees it."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._found = list(TOKEN.finditer(text))
        self.features = pycrfsuite.ItemSequence(_features([token[0] for token in self._found]))

    def __len__(self) -> int:
        return len(self._found)

    def span_of(self, value: str) -> Span | None:
        starts = {token.start(): n for n, token in enumerate(self._found)}
        ends = {token.end(): n + 1 for n, token in enumerate(self._found)}
        hits = re.finditer(re.escape(value), self.text)
        whole = (hit for hit in hits if hit.start() in starts and hit.end() in ends)
        return next(((starts[hit.start()], ends[hit.end()]) for hit in whole), None)

    def words(self, span: Span | None) -> str | None:
        return span and self.text[self._found[span[0]].start() : self._found[span[1] - 1].end()]

    def tags(self, span: Span | None) -> list[str]:
        """Tags a value's first, inner and last tokens, or its only one, and the others."""
        start, end = span or (0, 0)
        inside = {0: "", 1: "U"}.get(end - start, f"B{'I' * (end - start - 2)}L")
        return list("O" * start + inside + "O" * (len(self) - end))


@dataclass(frozen=True)
class Crf:
    """One model for each field, since values may overlap. Any thread may use it."""

    models: Mapping[FieldPath, bytes]
    blank: frozenset[FieldPath] = frozenset()  # the fields that write no value as "", not null

    def read(self, tokens: Tokenized) -> Reading:
        found = {path: _likely_values(model, tokens) for path, model in self.models.items()}
        for path in found.keys() & self.blank:
            found[path] = {value or "": chance for value, chance in found[path].items()}
        return found


def fit_crf(marked: Mapping[FieldPath, Sequence[tuple[Tokenized, Span | None]]]) -> Crf:
    """Fits a tagger to texts in which each field's value is marked, if it has one."""
    return Crf({path: _fit(cases) for path, cases in marked.items() if cases})


def _fit(cases: Sequence[tuple[Tokenized, Span | None]]) -> bytes:
    trainer = pycrfsuite.Trainer(params=TRAINING, verbose=False)
    for tokens, span in cases:
        trainer.append(tokens.features, tokens.tags(span))
    # The library writes only to a file. One without a name leaves no words behind after a crash.
    with TemporaryFile() as file:
        trainer.train(f"/dev/fd/{file.fileno()}")
        file.seek(0)
        return file.read()


def _likely_values(model: bytes, tokens: Tokenized) -> Chances:
    if not len(tokens):
        return {None: 1}
    crf = pycrfsuite.Tagger()
    crf.open_inmemory(model)
    crf.set(tokens.features)
    known = set(crf.labels())

    def places(*tags: str) -> list[int]:
        chances = [sum(crf.marginal(t, n) for t in tags if t in known) for n in range(len(tokens))]
        likeliest = sorted(range(len(tokens)), key=lambda n: -chances[n])[:MOST_ENDS]
        return [n for n in likeliest if chances[n] > LEAST_CHANCE]

    ends = places("L", "U")
    spans = [(start, end + 1) for start in places("B", "U") for end in ends if start <= end]
    odds: dict[str | None, float] = {}
    for span in (None, *spans):
        if set(tags := tokens.tags(span)) <= known:
            odds[tokens.words(span)] = odds.get(tokens.words(span), 0) + crf.probability(tags)
    total = sum(odds.values()) or 1
    ranked = sorted(odds.items(), key=lambda pair: -pair[1])[:CANDIDATES]
    return {value: one / total for value, one in ranked} or {None: 0}


def _features(tokens: Sequence[str]) -> list[list[str]]:
    """Describes each token by its own word and shape, and by those around it."""
    words, shapes = (
        [*"^" * _EDGE, *map(describe, tokens), *"$" * _EDGE] for describe in (str.casefold, _shape)
    )

    def around(at: int) -> list[str]:
        word, reach = words[at], range(-_EDGE, _EDGE + 1)
        return [
            *("bias", f"prefix {word[:3]}", f"suffix {word[-3:]}", f"suffix {word[-2:]}"),
            *(f"word{n} {words[at + n]}" for n in reach),
            *(f"shape{n} {shapes[at + n]}" for n in reach),
            *(f"words{n} {words[at + n]} {words[at + n + 1]}" for n in reach[:-1]),
            *(f"shapes{n} {shapes[at + n]} {shapes[at + n + 1]}" for n in reach[:-1]),
            f"after {words[at - 1]} {shapes[at]}",
            f"before {shapes[at]} {words[at + 1]}",
        ]

    return [around(at) for at in range(_EDGE, _EDGE + len(tokens))]


def _shape(token: str) -> str:
    if token.isdecimal():
        return "9" * min(len(token), 8)
    if not token.isalpha():
        return token
    return ("XX" if token.isupper() else "Xx" if token[0].isupper() else "xx")[: len(token)]
