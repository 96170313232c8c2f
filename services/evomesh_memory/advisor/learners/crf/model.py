"""Finds a field's value in a text, with a conditional random field fitted to the job's cases."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from operator import add
from tempfile import TemporaryFile

import pycrfsuite

from evomesh.answers.compare.fields import FieldPath
from evomesh.answers.parse.mentions import unwrapped
from evomesh_memory.advisor.cases.tokens import Span, Tokens, shape
from evomesh_memory.advisor.learners.crf.layout import layout
from evomesh_memory.advisor.learners.crf.leftovers import Leftovers

Chances = Mapping[str | None, float]  # of a field's likeliest values; None or "" is no value
Reading = Mapping[FieldPath, Chances]

CANDIDATES = 4
LEAST_CHANCE = 0.001  # that a value starts or ends at a token
MOST_ENDS = 8  # and so many starts
TRAINING = {"c2": 0.1, "max_iterations": 40, "feature.possible_transitions": True}
_EDGE = 2  # tokens that a feature reaches, each way


class Tokenized(Tokens):
    """A text as the tagger sees it."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.layout = layout(self)
        own = _features([token[0] for token in self.found])
        self.features = pycrfsuite.ItemSequence(map(add, own, self.layout))

    def tags(self, span: Span | None) -> list[str]:
        """Tags a value's first, inner and last tokens, or its only one, and the others."""
        start, end = span or (0, 0)
        inside = {0: "", 1: "U"}.get(end - start, f"B{'I' * (end - start - 2)}L")
        return list("O" * start + inside + "O" * (len(self) - end))


@dataclass(frozen=True)
class Habits:
    """How a field's right values are written."""

    absent: tuple[str | None, ...]  # None or "" for no value, or neither if it always has one
    is_multiline: bool  # or else a line break in the text becomes a space


@dataclass(frozen=True)
class Crf:
    """One model for each field, since values may overlap. Any thread may use it."""

    models: Mapping[FieldPath, bytes]
    habits: Mapping[FieldPath, Habits] = field(default_factory=dict)
    leftovers: Leftovers = field(default_factory=Leftovers)

    def read(self, tokens: Tokenized) -> Reading:
        return {p: _likely_values(one, tokens, self.habits[p]) for p, one in self.models.items()}

    def rivals(self, tokens: Tokenized, reading: Reading) -> dict[FieldPath, tuple[str, ...]]:
        """Gives, by field, the words that its likeliest value leaves unaccounted for."""
        values = {path: next(iter(chances)) for path, chances in reading.items()}
        places = {
            p: _also_tagged(self.models[p], tokens, v) if v else [] for p, v in values.items()
        }
        for path, at in self.leftovers.rivals(tokens, values):
            places[path].append(at)
        return {p: tuple(sorted({tokens.found[at][0] for at in one})) for p, one in places.items()}


def fit_field(cases: Sequence[tuple[Tokenized, Span | None]]) -> bytes:
    """Fits a model to texts in which the field's value is marked, if it has one."""
    trainer = pycrfsuite.Trainer(params=TRAINING, verbose=False)
    for tokens, span in cases:
        trainer.append(tokens.features, tokens.tags(span))
    # The library writes only to a file. One without a name leaves no words behind after a crash.
    with TemporaryFile() as file:
        trainer.train(f"/dev/fd/{file.fileno()}")
        file.seek(0)
        return file.read()


def _opened(model: bytes, tokens: Tokenized) -> pycrfsuite.Tagger:
    crf = pycrfsuite.Tagger()
    crf.open_inmemory(model)
    crf.set(tokens.features)
    return crf


def _also_tagged(model: bytes, tokens: Tokenized, value: str) -> list[int]:
    """Gives the other tokens that it would tag, which the chances of one value hide."""
    own = {at for start, end in tokens.spans_of(value) for at in range(start, end)}
    return [n for n, tag in enumerate(_opened(model, tokens).tag()) if tag != "O" and n not in own]


def _likely_values(model: bytes, tokens: Tokenized, habits: Habits) -> Chances:
    if not len(tokens):
        return {None: 1}
    crf = _opened(model, tokens)
    known, least = set(crf.labels()), LEAST_CHANCE if habits.absent else 0

    def places(*tags: str) -> list[int]:
        chances = [sum(crf.marginal(t, n) for t in tags if t in known) for n in range(len(tokens))]
        likeliest = sorted(range(len(tokens)), key=lambda n: -chances[n])[:MOST_ENDS]
        return [n for n in likeliest if chances[n] > least]

    ends = places("L", "U")
    spans = [(start, end + 1) for start in places("B", "U") for end in ends if start <= end]
    odds = defaultdict[str | None, float](float)
    for span in (None, *spans):
        if set(tags := tokens.tags(span)) <= known:
            words = tokens.words(span)
            odds[unwrapped(words) if words and not habits.is_multiline else words] += (
                crf.probability(tags)
            )
    # Where no value is no option, its chance is left to the values that are not listed.
    total, of_none = sum(odds.values()) or 1, odds.pop(None, 0)
    options = [*((one, of_none) for one in habits.absent), *odds.items()]
    ranked = sorted(options, key=lambda pair: -pair[1])[:CANDIDATES]
    # A hopeless value would take some of the calibrated chance, just by being listed.
    hopeful = (pair for pair in ranked if pair[1] >= LEAST_CHANCE * ranked[0][1])
    return {value: one / total for value, one in hopeful} or {None: 0}


def _features(tokens: Sequence[str]) -> list[list[str]]:
    """Describes each token by its own word and shape, and by those around it."""
    words, shapes = (
        [*"^" * _EDGE, *map(describe, tokens), *"$" * _EDGE] for describe in (str.casefold, shape)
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
