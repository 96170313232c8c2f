"""What is known of an answer before its grade, as features for the models of confidence.

In each list of options, the last one stands for every answer that is not listed.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import log, log1p

from evomesh.answers.spec.labels import Labels
from evomesh.messages.assessment import Guess
from evomesh_memory.advisor.confidence.logit import Features, Prior

# The priors are round numbers that a few dozen grades outweigh.
MEMORY_PRIOR: Prior = {
    "kernel": (4, 2),
    "echo": (2, 2),
    "linear": (1, 2),
    "closeness": (4, 3),
    "repeats": (6, 1),
    "other": (1, 1.5),
    "distance": (2, 2),
}
CHOICE_PRIOR: Prior = {
    "memory": (0.8, 0.3),
    "doubted": (-0.2, 0.2),
    "team": (2.5, 1.5),
    "votes": (0.5, 1),
    "unlisted": (-1, 1.5),
    "other": (0, 1.5),
}
ANSWER_PRIOR: Prior = {
    "answer": (0.5, 1.5),
    "for": (1, 0.5),
    "against": (-1, 0.5),
    "nearest": (0, 0.5),
    "length": (0, 0.25),
}
LEAST_CHANCE = 1e-4


@dataclass(frozen=True)
class Support:
    """The models of the members who gave an answer, and of those who gave another."""

    backers: tuple[str, ...] = ()
    dissenters: tuple[str, ...] = ()
    traits: tuple[str, ...] = ()  # anything else that may tell, such as the structure


@dataclass(frozen=True)
class TeamAnswer:
    support: Support
    length: int = 0  # of a backer's reply, in tokens
    labels: Labels | None = None  # the answer, if the job has choices
    votes: tuple[tuple[str, Labels], ...] = ()  # then each member's model and own answer
    fields: Mapping[str, Support] = field(default_factory=dict)  # of a JSON answer


def memory_options(guess: Guess) -> list[Features]:
    """Gives the features of each of memory's candidates."""
    listed = [
        {
            "kernel": one.kernel,
            "echo": one.echo,
            "linear": one.linear,
            "closeness": one.closeness,
            "repeats": float(one.repeats),
        }
        for one in guess.candidates
    ]
    return [*listed, {"other": 1, "distance": 1 - guess.nearest}]


def choice_options(
    guess: Guess, by_memory: Sequence[float], team: TeamAnswer
) -> tuple[list[Labels], list[Features]]:
    """Lists memory's candidates and the members' answers, each with its features.

    `by_memory` holds memory's own chances.
    """
    *own, rest = by_memory
    chances = dict(zip((one.labels for one in guess.candidates), own, strict=True))
    given = [] if team.labels is None else [team.labels]
    answers = list(dict.fromkeys([*chances, *given, *(labels for _, labels in team.votes)]))

    def remembered(chance: float) -> Features:
        evidence = log(max(chance, LEAST_CHANCE))
        return {"memory": evidence, "doubted": evidence if guess.doubt else 0}

    def option(labels: Labels) -> Features:
        features = remembered(chances.get(labels, rest))
        if labels not in chances:
            features["unlisted"] = 1
        if labels == team.labels:
            features["team"] = 1
        # A model confuses the same choices again and again.
        features[f"{team.labels} for {labels}"] = 1
        for model, vote in team.votes:
            if vote == labels:
                features["votes"] = features.get("votes", 0) + 1
                features[f"vote of {model}"] = 1
        return features

    return answers, [*map(option, answers), remembered(rest) | {"other": 1}]


def answer_options(support: Support, nearest: float, length: int) -> list[Features]:
    """Gives the features of one answer, or one field of it."""
    backers, dissenters = sorted(support.backers), sorted(support.dissenters)
    named = (
        f"{backers} against {dissenters}",
        *(f"for {model}" for model in backers),
        *(f"against {model}" for model in dissenters),
    )
    features = {
        "answer": 1,
        "for": log(max(len(backers), 1)),
        "against": log1p(len(dissenters)),
        "nearest": nearest - 0.5,
        "length": log1p(length) - 4,
    }
    # A small value holds a weight near its prior, and there are many ways for models to line up.
    return [features | dict.fromkeys(named, 0.5) | dict.fromkeys(support.traits, 1), {}]
