"""Team formation: an anchor who leads, a complement who differs, a scout who explores."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from operator import mul
from random import Random

from evomesh.api.agents import Role
from evomesh.config.method import TeamSettings
from evomesh.messages.work import TEAM_SIZE, Team
from evomesh.records import Competence, Profile


@dataclass(slots=True, eq=False)
class Applicant:
    id: str
    competence: float  # q_i(z)
    tasks: int  # n_i(z)
    style: tuple[float, ...]  # q_i over all niches
    role: Role = "executor"
    seats: int = 0  # n_i(z), with the tasks that are not graded yet


def candidates_for(
    niche: str, agents: Sequence[str], profiles: Mapping[str, Profile], prior: float
) -> list[Applicant]:
    untried = Competence(value=prior)
    niches = sorted({niche}.union(*(profile.niches for profile in profiles.values())))

    def candidate(agent: str) -> Applicant:
        known = profiles[agent].niches if agent in profiles else {}
        here = known.get(niche, untried)
        style = tuple([known.get(other, untried).value for other in niches])
        return Applicant(agent, here.value, here.tasks, style)

    return [candidate(agent) for agent in agents]


def overlap(one: Applicant, other: Applicant) -> float:
    lengths = math.hypot(*one.style) * math.hypot(*other.style)
    product = sum(map(mul, one.style, other.style))
    return product / lengths if lengths else 0


def pick_anchor(candidates: Sequence[Applicant], weights: TeamSettings, ties: Random) -> Applicant:
    """Picks the most competent candidate or, among close ones, a manager."""

    def score(candidate: Applicant) -> float:
        return candidate.competence + weights.role_margin * (candidate.role == "manager")

    return _best(candidates, score, weights, ties)


def pick_complement(
    candidates: Sequence[Applicant],
    anchor: Applicant,
    synergy: Mapping[str, float],
    weights: TeamSettings,
    ties: Random,
) -> Applicant:
    def score(candidate: Applicant) -> float:
        return (
            weights.lambda_competence * candidate.competence
            + weights.lambda_synergy * synergy.get(candidate.id, 0)
            + weights.lambda_overlap * (1 - overlap(candidate, anchor))
            + weights.role_margin * (candidate.role == "reviewer")
        )

    return _best(candidates, score, weights, ties)


def pick_scout(
    candidates: Sequence[Applicant],
    anchor: Applicant,
    complement: Applicant,
    weights: TeamSettings,
    ties: Random,
) -> Applicant:
    def score(candidate: Applicant) -> float:
        likeness = (overlap(candidate, anchor) + overlap(candidate, complement)) / 2
        unexplored = 1 / (1 + max(candidate.tasks, candidate.seats))
        return weights.lambda_unexplored * unexplored + weights.lambda_diversity * (1 - likeness)

    return _best(candidates, score, weights, ties)


def circle_of(anchor: Applicant, candidates: Sequence[Applicant]) -> list[Applicant]:
    """Gives an anchor's few regular partners, for a niche in which nobody has a record yet.

    Any partner is then as good as another, and a new pair would cost a reload of the broker.
    """
    count, place = len(candidates), candidates.index(anchor)
    steps = {1, count // 3, count // 2, 2 * count // 3, count - 1}
    return [candidates[(place + step) % count] for step in sorted(steps) if 0 < step < count]


def complete_team(
    anchor: Applicant,
    candidates: Sequence[Applicant],
    synergy: Mapping[str, float],
    weights: TeamSettings,
    ties: Random,
    size: int = TEAM_SIZE,
    fits: Callable[[Team], bool] = lambda _: True,
) -> Team:
    """Adds a complement and scouts, up to `size` members or as many as there are."""
    rest = [c for c in candidates if c is not anchor and size > 1 and fits((anchor.id, c.id))]
    if not rest:
        return (anchor.id,)
    complement = pick_complement(rest, anchor, synergy, weights, ties)
    team: Team = (anchor.id, complement.id)
    while len(team) < size and (
        rest := [c for c in candidates if c.id not in team and fits((*team, c.id))]
    ):
        team += (pick_scout(rest, anchor, complement, weights, ties).id,)
    return team


def _best(
    candidates: Sequence[Applicant],
    score: Callable[[Applicant], float],
    weights: TeamSettings,
    ties: Random,
) -> Applicant:
    scores = [0 if weights.at_random else score(candidate) for candidate in candidates]
    top = max(scores) - 1e-9  # rounding error must not break a tie
    return ties.choice([c for c, earned in zip(candidates, scores, strict=True) if earned >= top])
