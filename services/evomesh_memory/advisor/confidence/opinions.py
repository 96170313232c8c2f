"""The models' record from their ungraded answers, each set against memory's calibrated chances.

After `learn`, no model has a grade. But one that is mostly right must mostly agree with memory
where memory is sure, as in Dawid and Skene's model of annotators. The posterior lies on a grid.
"""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from pydantic import JsonValue

from evomesh.answers.compare.fields import FieldPath
from evomesh.messages.assessment import Doubt

Grid = NDArray[np.float64]

# How often a witness is right where memory is sure.
ACCURACY = np.array([0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 0.99])
# How far its mistakes follow memory's: to the same values, and from the truths that it misses.
LEANING = np.array([0, 0.25, 0.5, 0.75])
HARDNESS = 16
# How often a doubt is justified, so that memory's chances mean nothing.
JUSTIFIED = np.array([0.003, 0.03, 0.1, 0.3, 0.9])
HINTED = 0.9  # the chance that the truth is then among the doubt's hints
FADING = 0.997  # of the evidence, with each opinion
LEAST_OPINIONS = 10
SETTLED = 30
FOUND, MISS = 5, 3  # tasks of a thin choice that memory must find, and what missing one costs
# Of memory's sure answers, one in so many gets a second opinion.
EVERY_DISPUTED, EVERY_YOUNG, EVERY_SETTLED = 3, 20, 100


@dataclass(frozen=True)
class Opinion:
    """A team's value for a part, among memory's candidates."""

    part: FieldPath
    labels: Sequence[JsonValue]
    models: frozenset[str]
    chances: Sequence[float]  # memory's for each value, and last for all the others together
    others: int  # how many those are
    said: int  # the place of the team's value
    doubt: Doubt | None
    hints: Sequence[JsonValue] = ()  # the labels that the doubt points to

    @property
    def witness(self) -> Hashable:
        return self.part, self.models

    def joint(self) -> Grid:
        """Gives the chance of each truth and this opinion, by JUSTIFIED, ACCURACY and LEANING."""
        counts = np.array([*[1] * (len(self.chances) - 1), self.others])
        chances = np.array(self.chances) * (counts > 0)
        chances /= chances.sum()
        each = np.maximum(chances / np.maximum(counts, 1), 1e-6)
        pull = each ** LEANING[:, None]
        slips = pull[:, [self.said]] / np.maximum((pull @ counts)[:, None] - pull, 1e-6)
        is_said, luck = np.arange(len(counts)) == self.said, 1 / max(counts.sum() - 1, 1)

        def says(right: Grid, slip: Grid | float) -> Grid:
            return np.where(is_said, right, (1 - right) * slip)

        known = chances * says(_accuracy(each), slips)
        blind = counts / counts.sum()
        if self.hints:
            own = any(one in self.hints for one in self.labels) / len(self.hints)
            blind = (1 - HINTED) * blind + HINTED * own * is_said
            blind[-1] += HINTED * (1 - own)
        justified = JUSTIFIED[:, None, None, None] * bool(self.doubt)
        unknown = blind * says(_accuracy(np.zeros(1)), luck)
        joint: Grid = (1 - justified) * known + justified * unknown
        return joint


@dataclass
class Opinions:
    heard: Counter[Hashable] = field(default_factory=Counter)  # by witness, with no doubt
    _fits: dict[Hashable, Grid] = field(
        default_factory=dict
    )  # log likelihoods, by witness and doubt
    _found: Counter[Hashable] = field(default_factory=Counter)  # by part and choice
    _disputes: int = 0
    _sure: int = 0  # answers since the last second opinion

    def hear(self, opinion: Opinion) -> None:
        key, agrees = (
            (opinion.witness, opinion.doubt),
            opinion.said == np.argmax(opinion.chances[:-1]),
        )
        self._fits[key] = FADING * self._fits.get(key, 0) + np.log(opinion.joint().sum(axis=-1))
        self.heard[opinion.witness] += not opinion.doubt
        self._disputes += bool(opinion.doubt and not agrees)
        for label in opinion.labels:
            self._found[opinion.part, repr(label)] += 1 if agrees else -MISS

    def chances(self, opinion: Opinion) -> list[float]:
        joint = np.tensordot(self._posterior(opinion.witness, opinion.doubt), opinion.joint(), 3)
        return list(map(float, joint / joint.sum()))

    def best_accuracy(self, chance: float) -> float:
        """Gives the best witness's, on tasks for which memory has this chance."""
        accuracy = _accuracy(np.array([chance, 0])) @ [chance, 1 - chance]
        known = (who for who, count in self.heard.items() if count >= LEAST_OPINIONS)
        return float(max(((self._posterior(who) * accuracy).sum() for who in known), default=0))

    def is_shown(self, part: FieldPath, choice: JsonValue) -> bool:
        """Tells whether memory finds the tasks to which the models give a choice."""
        return self._found[part, repr(choice)] >= FOUND

    def wants_another(self) -> bool:
        """Counts a sure answer, and tells whether a model should give a second opinion on it."""
        every = EVERY_DISPUTED if self._disputes >= LEAST_OPINIONS else EVERY_YOUNG
        self._sure = (self._sure + 1) % (every if self.heard.total() < SETTLED else EVERY_SETTLED)
        return not self._sure

    def _posterior(self, witness: Hashable, doubt: Doubt | None = None) -> Grid:
        flat = np.zeros((len(JUSTIFIED), len(ACCURACY), len(LEANING)))
        fit = sum((self._fits.get((witness, one), flat) for one in {None, doubt}), flat)
        odds: Grid = np.exp(fit - fit.max())
        return odds / float(odds.sum())


def _accuracy(chances: Grid) -> Grid:
    """Gives a witness's, by ACCURACY, LEANING and memory's chance for the truth."""
    right = ACCURACY[:, None, None]
    found: Grid = right / (right + (1 - right) * (1 + HARDNESS * LEANING[:, None] * (1 - chances)))
    return found
