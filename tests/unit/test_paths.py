from collections import Counter
from random import Random

import pytest

from evomesh.answers.spec.form import AnswerForm
from evomesh.config.method import PathSettings
from evomesh.config.settings import Settings
from evomesh.records import PathRecord
from evomesh_teams.formation import Candidate
from evomesh_teams.routing import asking_share, choose_path, update_paths
from tests.support.samples import graded, spec

CHOICE = spec(form=AnswerForm(kind="choice", choices=("x", "y")))
NOVICE, PROVEN = Candidate("a", 0.95, 14, ()), Candidate("a", 0.9, 15, ())
RECALL_LEADS = PathRecord(asked=(1, 0) * 4, recalled=(1, 0) * 4)
ASKING_LEADS = PathRecord(asked=(1,) * 8, recalled=(1, 0) * 4)


def shares(task, anchor, record, **settings):
    dice, given = Random(0), Settings(**settings)
    paths = Counter(choose_path(task, anchor, record, given, dice) for _ in range(2000))
    return pytest.approx({path: count / 2000 for path, count in paths.items()}, abs=0.03)


def test_only_a_long_and_strong_record_answers_alone_and_a_share_still_goes_to_teams():
    assert shares(spec(), NOVICE, PathRecord()) == {"team": 1}
    assert shares(spec(), PROVEN, PathRecord()) == {"solo": 0.8, "team": 0.2}


def test_recall_is_used_where_it_is_at_least_as_right_and_asking_is_still_sampled():
    assert shares(CHOICE, NOVICE, RECALL_LEADS) == {"recall": 0.9, "team": 0.1}
    assert shares(CHOICE, NOVICE, ASKING_LEADS) == {"team": 1}
    assert shares(spec(), NOVICE, RECALL_LEADS) == {"team": 1}


def test_sampling_a_model_that_trails_far_behind_costs_one_point_of_accuracy():
    record = PathRecord(asked=(1, 0) * 4, recalled=(1,) * 8)
    assert asking_share(record, PathSettings()) == pytest.approx(0.02)
    assert shares(CHOICE, NOVICE, record) == {"recall": 0.98, "team": 0.02}


def test_recall_is_sampled_by_use_where_no_reference_can_score_it():
    assert shares(CHOICE, NOVICE, ASKING_LEADS.replace(blind=True)) == {"team": 0.9, "recall": 0.1}


@pytest.mark.parametrize(
    "settings",
    [
        {"preset": "paper"},
        {"learning": False},
        {"structure": "debate"},
        {"recall": False, "solo": False},
    ],
)
def test_cheap_paths_can_be_ruled_out(settings):
    assert shares(CHOICE, PROVEN, RECALL_LEADS, **settings) == {"team": 1}


def test_asked_task_also_scores_recall_and_old_rewards_leave_the_window():
    record = PathRecord(asked=(0, 0.5), recalled=(0,))
    updated = update_paths(
        record, graded(1).replace(recall_reward=1), PathSettings(recall_window=2)
    )
    assert updated == PathRecord(asked=(0.5, 1), recalled=(0, 1))
