"""The two cheap paths, and when a task takes one in place of a full team."""

from random import Random
from statistics import fmean

from evomesh.admin.rewards import amended
from evomesh.config.method import PathSettings
from evomesh.config.settings import Settings
from evomesh.messages.learning import Graded
from evomesh.messages.work import TaskSpec
from evomesh.records import PathRecord
from evomesh.task import Route
from evomesh_teams.formation import Candidate


def choose_path(
    spec: TaskSpec, anchor: Candidate, record: PathRecord, settings: Settings, dice: Random
) -> Route:
    if settings.paths.recall_only and spec.form.kind == "choice":
        return "recall"
    if settings.paper or not settings.learning or spec.structure or settings.structure:
        return "team"
    rules = settings.paths
    can_recall = spec.form.kind == "choice" and not spec.earlier_turns
    if settings.recall and can_recall and takes_recall(record, rules, dice):
        return "recall"
    if settings.solo and is_proven(anchor, rules) and dice.random() >= rules.team_share:
        return "solo"
    return "team"


def is_proven(anchor: Candidate, rules: PathSettings) -> bool:
    return anchor.tasks >= rules.solo_tasks and anchor.competence >= rules.solo_competence


def recall_leads(record: PathRecord, rules: PathSettings) -> bool:
    if min(len(record.asked), len(record.recalled)) < rules.recall_samples:
        return False
    return any(record.recalled) and fmean(record.recalled) >= fmean(record.asked)


def asking_share(record: PathRecord, rules: PathSettings) -> float:
    """While recall leads. The further it leads, the more accuracy each sample of asking costs."""
    lead = fmean(record.recalled) - fmean(record.asked)
    return min(rules.sample_share, rules.sample_loss / lead) if lead > 0 else rules.sample_share


def takes_recall(record: PathRecord, rules: PathSettings, dice: Random) -> bool:
    """Both ways keep being sampled. Given references, recall is scored without being used."""
    throw = dice.random()
    if recall_leads(record, rules):
        return throw >= asking_share(record, rules)
    return throw < rules.sample_share and record.blind and len(record.asked) >= rules.recall_samples


def update_paths(record: PathRecord, graded: Graded, rules: PathSettings) -> PathRecord:
    asked, recalled = record.asked, record.recalled
    if graded.answered.path == "recall":
        recalled += (graded.reward,)
    else:
        asked += (graded.reward,)
        if graded.recall_reward is not None:
            recalled += (graded.recall_reward,)
    return PathRecord(
        asked=asked[-rules.recall_window :],
        recalled=recalled[-rules.recall_window :],
        blind=not graded.had_key,
    )


def amend_paths(
    record: PathRecord, graded: Graded, reward: float, recall_reward: float | None
) -> PathRecord:
    """For a task that was counted with these rewards."""
    if graded.answered.path == "recall":
        return record.replace(recalled=amended(record.recalled, reward, graded.reward))
    return record.replace(
        asked=amended(record.asked, reward, graded.reward),
        recalled=amended(record.recalled, recall_reward, graded.recall_reward),
    )
