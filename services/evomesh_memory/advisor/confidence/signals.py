"""What is known of an answer before its grade, as features for the models of confidence.

In each list of options, the last one stands for every answer that is not listed.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from math import log, log1p

from pydantic import JsonValue

from evomesh.answers.compare.fields import FieldPath
from evomesh.messages.assessment import WHOLE, Guess
from evomesh_memory.advisor.cases.parts import Values
from evomesh_memory.advisor.confidence.logit import Features, Prior

# The priors are round numbers that a few dozen grades outweigh.
TOGETHER_PRIOR: Prior = {
    "memory": (0.8, 0.3),
    "doubted": (-0.2, 0.2),
    "team": (2.5, 1.5),
    "votes": (0.5, 1),
    "unlisted": (-1, 1.5),
    "unquoted": (-2, 1.5),
    "team, with no list": (-0.5, 0.5),  # a model is less apt to hit a value that is no label
    "memory, with no list": (0.1, 0.1),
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

Options = list[Features]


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
    values: Values = field(default_factory=dict)
    votes: tuple[tuple[str, Values], ...] = ()  # each member's model and own answer
    # The parts that hold labels, and how many values each can have.
    labelled: Mapping[FieldPath, int] = field(default_factory=lambda: {WHOLE: 2})
    unquoted: tuple[JsonValue, ...] = ()  # the members' values that are not in the text
    fields: Mapping[str, Support] = field(default_factory=dict)  # of a JSON answer


def with_parts(prior: Prior, parts: Iterable[FieldPath]) -> Prior:
    """Lets each field's weights differ somewhat from those that the fields share."""
    spreads = {name: spread / 2 for name, (_, spread) in prior.items()}
    return {**prior, **{f"{k} in {part}": (0, v) for part in parts for k, v in spreads.items()}}


def memory_options(guess: Guess, part: FieldPath) -> tuple[list[JsonValue], Options]:
    """Lists the learners' candidates for a part, each with its features.

    A value that one learner does not list is, to that learner, one of the rest.
    """
    proposals = [one for one in guess.proposals if one.part == part]
    values = _distinct(one.value for proposal in proposals for one in proposal.candidates)
    options: Options = [{} for _ in range(len(values) + 1)]
    for proposal in proposals:
        listed = {values.index(one.value): one.signals for one in proposal.candidates}
        for place, option in enumerate(options):
            option.update(listed.get(place, proposal.rest))
    if part != WHOLE:
        options = [one | {f"{k} in {part}": v for k, v in one.items()} for one in options]
    return values, options


def together_options(
    guess: Guess,
    part: FieldPath,
    listed: list[JsonValue],
    by_memory: Sequence[float],
    team: TeamAnswer,
) -> tuple[list[JsonValue], Options]:
    """Adds the members' values to memory's, which have the chances `by_memory`."""
    theirs, is_label = team.values.get(part), part in team.labelled
    votes = [(model, vote.get(part)) for model, vote in team.votes]
    values = _distinct([*listed, theirs, *(vote for _, vote in votes)])
    in_text = min((one.rest_in_text for one in guess.proposals if one.part == part), default=1)

    def remembered(chance: float) -> Features:
        evidence = log(max(chance, LEAST_CHANCE))
        doubt = guess.doubt_of(part)
        kinds = {"memory": True, "doubted": doubt, "memory, with no list": not is_label}
        return {name: evidence for name, applies in kinds.items() if applies}

    def option(place: int, value: JsonValue) -> Features:
        if place < len(listed):
            features = remembered(by_memory[place])
        else:
            is_unquoted = not is_label and value in team.unquoted
            features = remembered(by_memory[-1] * (1 if is_unquoted else in_text))
            features |= {"unlisted": 1, "unquoted": is_unquoted}
        if value == theirs:
            features |= {"team": 1, "team, with no list": not is_label}
        if value == theirs and part != WHOLE:
            # A model may be good at one field, or slow to say that there is no value.
            features |= {f"team in {part}": 1, f"team {value is None}": 1}
        if is_label:  # a model confuses the same choices again and again
            features[f"{theirs} for {value} in {part}"] = 1
        for model, vote in votes:
            if vote == value:
                features["votes"] = features.get("votes", 0) + 1
                features[f"vote of {model}"] = 1
        return features

    rest = remembered(by_memory[-1]) | {"other": 1}
    return values, [*(option(*pair) for pair in enumerate(values)), rest]


def _distinct(values: Iterable[JsonValue]) -> list[JsonValue]:
    found = list(values)
    return [one for place, one in enumerate(found) if one not in found[:place]]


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
