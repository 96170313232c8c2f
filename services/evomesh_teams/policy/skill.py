"""Estimates how models do together, from the patterns of graded tasks.

This is a latent class model, fitted by expectation-maximisation. Each task has a hidden level of
difficulty, at which each model has its own chance of being right. It learns from every task,
whoever was asked. A plain mean could not: a model that only settles disputes would look weak.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from evomesh_teams.policy.patterns import LETTERS, readings

Array = NDArray[np.float64]
LEVELS = (0.02, 0.25, 0.5, 0.75, 0.98)  # the chance of a right answer, before any evidence
STEPS = 25


@dataclass(frozen=True)
class Skill:
    models: tuple[str, ...]
    mix: Array  # by level: the share of tasks
    right: Array  # by level and model
    lure: Array  # by level: the chance that a wrong answer is the common mistake
    alike: float  # the chance that a right answer is worded as the others are
    answers: Array  # by model: how many these estimates rest on

    def accuracy(self, model: str) -> float:
        return float(self.mix @ self.right[:, self.models.index(model)])

    def doubted(self, model: str, errors: float) -> "Skill":
        """Gives a model the benefit of the doubt, by this many standard errors."""
        odds = np.exp(errors * 2 / np.sqrt(1 + self.answers) * (np.array(self.models) == model))
        return replace(self, right=self.right * odds / (self.right * odds + 1 - self.right))

    @property
    def letters(self) -> Array:
        """Gives the chance of each letter of a pattern, by level and model."""
        right, wrong, lure = self.right, 1 - self.right, self.lure[:, None]
        chances = (right * self.alike, right * (1 - self.alike), wrong * lure, wrong * (1 - lure))
        return np.stack(chances, axis=-1)


def untried(models: tuple[str, ...]) -> Skill:
    right = np.tile(np.array(LEVELS)[:, None], len(models))
    even = np.ones(len(LEVELS))
    return Skill(
        models,
        mix=even / len(LEVELS),
        right=right,
        lure=even / 2,
        alike=0.9,
        answers=np.zeros(len(models)),
    )


def fit(patterns: Mapping[str, float], prior: Skill, weight: float) -> Skill:
    """Fits the counts. At each level, the prior counts as `weight` tasks."""
    if not patterns:
        return prior
    rows = [(n, entries) for n, pattern in enumerate(patterns) for entries in readings(pattern)]
    owner = np.array([n for n, _ in rows])
    counts = np.array(list(patterns.values()))
    levels, models = prior.right.shape
    seen = np.zeros((len(rows), models * len(LETTERS)))
    for row, (_, entries) in enumerate(rows):
        for model, letter in entries:
            seen[row, prior.models.index(model) * len(LETTERS) + letter] += 1

    def drawn(hits: Array, tries: Array, toward: Array | float) -> Array:
        return (hits + weight * toward) / (tries + weight)

    skill = prior
    for _ in range(STEPS):
        chance = np.exp(seen @ np.log(skill.letters).reshape(levels, -1).T) * skill.mix
        tasks = chance * (counts / np.bincount(owner, chance.sum(axis=1)))[owner, None]
        alike, right, lured, wrong = (tasks.T @ seen).reshape(levels, models, -1).transpose(2, 0, 1)
        right, wrong = right + alike, wrong + lured
        skill = Skill(
            models=prior.models,
            mix=drawn(tasks.sum(axis=0), counts.sum(), prior.mix),
            right=drawn(right, right + wrong, prior.right),
            lure=drawn(lured.sum(axis=1), wrong.sum(axis=1), prior.lure),
            alike=float(drawn(alike.sum(), right.sum(), prior.alike)),
            answers=(right + wrong).sum(axis=0) + np.minimum(prior.answers, weight * levels),
        )
    return skill
