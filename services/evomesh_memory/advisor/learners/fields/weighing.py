"""Weighs the tagger's values against the members', each by its record."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import log, prod

from pydantic import JsonValue

from evomesh.answers.compare.fields import FieldPath
from evomesh_memory.advisor.confidence.audits import sample_weights
from evomesh_memory.advisor.confidence.logit import Features, Logit, Observation, Prior, fit_logit
from evomesh_memory.advisor.confidence.signals import LEAST_CHANCE
from evomesh_memory.advisor.learners.fields.extraction import Extraction, TeamValues
from evomesh_memory.advisor.learners.fields.tagger import Chances, Reading

Weighed = list[tuple[JsonValue, float]]  # values and their chances, the likeliest first

TAGGER_PRIOR: Prior = {"tagger": (0.7, 0.3), "other": (-3, 1.5)}
TEAM_PRIOR: Prior = {
    "memory": (0.9, 0.2),
    "team": (2, 1.5),
    "votes": (0.5, 1),
    "unlisted": (-1, 1.5),
    "unquoted": (-3, 1.5),
    "other": (0, 1.5),
}
# Until models have been graded: the share of memory's mistakes that asking repairs, and how many
# mistakes that belief weighs.
PRIOR_REPAIRS, PRIOR_MISTAKES = 0.5, 10


@dataclass(frozen=True)
class Scales:
    tagger: Logit
    team: Logit
    repairs: float = PRIOR_REPAIRS

    def alone(self, path: FieldPath, chances: Chances) -> Weighed:
        return _ranked(list(chances), self.tagger.chances(_tagger_options(path, chances)))

    def with_team(self, path: FieldPath, chances: Chances, team: TeamValues, text: str) -> Weighed:
        values, options = _team_options(self.tagger, path, chances, team, text)
        return _ranked(values, self.team.chances(options))


def fit_scales(evidence: Sequence[tuple[Extraction, Reading]]) -> Scales:
    """Fits to cases, each with what a tagger that had not seen it read in its text."""
    strata = [(case.right, case.team is None) for case, _ in evidence]
    weights = sample_weights(strata, [case.fair for case, _ in evidence])
    fields = [
        (case, path, chances, weight)
        for (case, reading), weight in zip(evidence, weights, strict=True)
        for path, chances in reading.items()
        if path in case.truth
    ]
    tagger = fit_logit(
        [
            Observation(_tagger_options(path, chances), _which(list(chances), case, path), weight)
            for case, path, chances, weight in fields
        ],
        TAGGER_PRIOR,
    )
    asked = []
    for case, path, chances, weight in fields:
        if case.team:
            values, options = _team_options(tagger, path, chances, case.team, case.text)
            asked.append(Observation(options, _which(values, case, path), weight))
    scales = Scales(tagger, fit_logit(asked, TEAM_PRIOR))
    return Scales(tagger, scales.team, _repairs(scales, evidence, weights))


def _repairs(
    scales: Scales, evidence: Sequence[tuple[Extraction, Reading]], weights: Sequence[float]
) -> float:
    """Gives the share of memory's wrong answers that asking a team puts right, less the reverse."""
    gained, mistakes = PRIOR_REPAIRS * PRIOR_MISTAKES, float(PRIOR_MISTAKES)
    for (case, reading), weight in zip(evidence, weights, strict=True):
        if case.team:
            known = [(path, one) for path, one in reading.items() if path in case.truth]
            alone = prod(scales.alone(p, one)[0][0] == case.truth[p] for p, one in known)
            together = prod(
                scales.with_team(p, one, case.team, case.text)[0][0] == case.truth[p]
                for p, one in known
            )
            gained, mistakes = gained + weight * (together - alone), mistakes + weight * (1 - alone)
    # Never nothing, or no model would be asked again, and none could prove itself.
    return max(gained / mistakes, 0.1)


def _tagger_options(path: FieldPath, chances: Chances) -> list[Features]:
    """Gives the features of each value, and last of any other."""
    listed = [
        {"tagger": log(max(chance, LEAST_CHANCE)), f"no {path}": not value}
        for value, chance in chances.items()
    ]
    return [*listed, {"other": 1, f"other {path}": 1}]


def _team_options(
    tagger: Logit, path: FieldPath, chances: Chances, team: TeamValues, text: str
) -> tuple[list[JsonValue], list[Features]]:
    *own, rest = tagger.chances(_tagger_options(path, chances))
    values: list[JsonValue] = list(chances)
    for value in (team.answer.get(path), *(vote.get(path) for _, vote in team.votes)):
        if value not in values:
            values.append(value)

    def option(place: int, value: JsonValue) -> Features:
        is_listed = place < len(own)
        features = {"memory": log(max(own[place] if is_listed else rest, LEAST_CHANCE))}
        if not is_listed:
            is_quoted = value is None or (isinstance(value, str) and value in text)
            features["unlisted" if is_quoted else "unquoted"] = 1
        if value == team.answer.get(path):
            # A model may be good at one field, or slow to say that there is no value.
            features |= {"team": 1, f"team {path}": 1, f"team {value is None}": 1}
        for model, vote in team.votes:
            if value == vote.get(path):
                features["votes"] = features.get("votes", 0) + 1 / len(team.votes)
                features[f"vote of {model}"] = 1
        return features

    other = {"memory": log(max(rest, LEAST_CHANCE)), "other": 1}
    return values, [*(option(*pair) for pair in enumerate(values)), other]


def _which(values: Sequence[JsonValue], case: Extraction, path: FieldPath) -> list[bool]:
    listed = [value == case.truth[path] for value in values]
    return [*listed, not any(listed)]


def _ranked(values: Sequence[JsonValue], chances: Sequence[float]) -> Weighed:
    return sorted(zip(values, chances, strict=False), key=lambda pair: -pair[1])
