"""Whether a task goes to a full team, or to its anchor alone."""

from random import Random

from evomesh.config.method import PathSettings
from evomesh.config.settings import Settings
from evomesh.messages.work import TaskSpec
from evomesh.task import Route
from evomesh_teams.formation import Candidate


def choose_path(spec: TaskSpec, anchor: Candidate, settings: Settings, dice: Random) -> Route:
    if settings.paper or not settings.learning or spec.structure or settings.structure:
        return "team"
    rules = settings.paths
    if settings.solo and is_proven(anchor, rules) and dice.random() >= rules.team_share:
        return "solo"
    return "team"


def is_proven(anchor: Candidate, rules: PathSettings) -> bool:
    return anchor.tasks >= rules.solo_tasks and anchor.competence >= rules.solo_competence
