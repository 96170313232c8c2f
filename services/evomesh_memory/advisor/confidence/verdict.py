"""Whether memory answers alone, which answer is returned, and the chance that it is right."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from evomesh.answers.spec.labels import Labels
from evomesh.messages.assessment import Guess
from evomesh_memory.advisor.confidence.calibration import LEAST_EVIDENCE, Calibration
from evomesh_memory.advisor.confidence.signals import (
    Support,
    TeamAnswer,
    answer_options,
    choice_options,
    memory_options,
)

UNVOUCHED = 0.5  # the most confidence in an answer that the job's record says nothing about
LEAST_TO_ANSWER = 30  # fair grades, before memory answers alone or overrules a model

Ranking = list[tuple[Labels, float]]  # the likeliest answer first


@dataclass(frozen=True)
class Verdict:
    confidence: float | None = None
    labels: Labels | None = None  # the answer, if the job has choices
    runners_up: Ranking = field(default_factory=list)
    fields: Mapping[str, float] = field(default_factory=dict)


def rank(guess: Guess, calibration: Calibration) -> Ranking:
    """Ranks memory's candidates, with the chance of each."""
    chances = calibration.memory.chances(memory_options(guess))
    ranking = zip((one.labels for one in guess.candidates), chances, strict=False)
    return sorted(ranking, key=lambda pair: -pair[1])


def may_answer(guess: Guess, calibration: Calibration) -> bool:
    proven = calibration.fair >= LEAST_TO_ANSWER
    return proven and bool(guess.candidates) and not guess.doubt


def is_sure(guess: Guess, calibration: Calibration, thrift: float) -> bool:
    """Tells whether a model would add less accuracy than the user gives up to save a call."""
    if not may_answer(guess, calibration):
        return False
    chance = rank(guess, calibration)[0][1]
    return chance > UNVOUCHED and calibration.gain(chance) < thrift


def judge(guess: Guess, team: TeamAnswer | None, calibration: Calibration) -> Verdict:
    """Picks the answer to return, and its confidence. `team` is None if memory answers alone."""
    if team is None:
        (labels, chance), *others = rank(guess, calibration)
        return Verdict(chance, labels, others)
    most = UNVOUCHED if guess.is_foreign else 1
    if not guess.candidates or team.labels is None or calibration.fair < LEAST_EVIDENCE:
        return _judge_answer(guess, team, calibration, most)
    answers, options = choice_options(
        guess, calibration.memory.chances(memory_options(guess)), team
    )
    chances = dict(zip(answers, calibration.choice.chances(options), strict=False))
    ranking = sorted(chances.items(), key=lambda pair: -pair[1])
    own = rank(guess, calibration)[0][0]
    overrules = may_answer(guess, calibration) and chances[own] > chances[team.labels]
    labels = own if overrules else team.labels
    if guess.doubt == "changed" and labels == own:
        most = UNVOUCHED  # the model may only be repeating the old cases
    return Verdict(min(chances[labels], most), labels, [one for one in ranking if one[0] != labels])


def _judge_answer(guess: Guess, team: TeamAnswer, calibration: Calibration, most: float) -> Verdict:
    if calibration.fair_answers < LEAST_EVIDENCE:
        return Verdict(labels=team.labels)

    def options(support: Support) -> list[dict[str, float]]:
        return answer_options(support, guess.nearest, team.length)

    fields = {
        name: min(calibration.fields.chances(options(support))[0], most)
        for name, support in team.fields.items()
        if calibration.fields.observations
    }
    whole = calibration.answer.chances(options(team.support))[0]
    return Verdict(min(whole, most, *fields.values()), team.labels, fields=fields)
