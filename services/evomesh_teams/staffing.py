"""Fills a plan's seats with agents, by the paper's formation within each seat's model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from random import Random

from evomesh.config.method import TeamSettings
from evomesh.messages.plan import model_of
from evomesh.messages.work import Team
from evomesh.records import Synergy, pair_name
from evomesh_teams.competence import read_synergy
from evomesh_teams.formation import Applicant, circle_of, complete_team, pick_anchor
from evomesh_teams.policy.planning import ANY_MODEL


@dataclass(frozen=True)
class Staff:
    """Those who could take a task."""

    candidates: Sequence[Applicant]
    ways: Mapping[str, str]  # the tag of each agent's model and method
    synergy: Mapping[str, Synergy]


def fill_seats(
    seats: Sequence[str],
    staff: Staff,
    fits: Callable[[Team], bool] | None,
    weights: TeamSettings,
    rng: Random,
) -> Team:
    """Gives as many members as can be found. `fits` is for a graph that cannot be changed.

    If there are too few agents of a seat's method, others of its model take that method up.
    """
    team = _fill(seats, staff.ways, staff, fits, weights, rng)
    if len(team) == len(seats):
        return team
    models = {agent: model_of(way) for agent, way in staff.ways.items()}
    return _fill(list(map(model_of, seats)), models, staff, fits, weights, rng)


def _fill(
    seats: Sequence[str],
    tags: Mapping[str, str],
    staff: Staff,
    fits: Callable[[Team], bool] | None,
    weights: TeamSettings,
    rng: Random,
) -> Team:
    def may_join(team: Team) -> bool:
        is_wanted = seats[len(team) - 1] in (ANY_MODEL, tags[team[-1]])
        return is_wanted and (fits is None or fits(team))

    candidates = staff.candidates
    if not (anchors := [one for one in candidates if may_join((one.id,))]):
        return ()
    anchor = pick_anchor(anchors, weights, rng)
    synergy = {
        one.id: read_synergy(staff.synergy.get(pair_name(anchor.id, one.id)), weights)
        for one in candidates
    }

    def among(some: Sequence[Applicant]) -> Team:
        return complete_team(anchor, some, synergy, weights, rng, len(seats), may_join)

    if fits is None and not any(one.tasks for one in candidates):
        team = among([anchor, *circle_of(anchor, candidates)])
        if len(team) == len(seats):
            return team
    return among(candidates)
