import pytest
from hypothesis import given
from hypothesis import strategies as st

from evomesh.config.method import TeamSettings
from evomesh.config.presets import PRESETS
from evomesh.records import Agent, Competence, Synergy
from evomesh_teams.competence import (
    credit,
    read_synergy,
    update_competence,
    update_synergy,
)
from evomesh_teams.formation import Applicant
from evomesh_teams.shrinkage import share_evidence
from tests.support.samples import outcome

RULES = TeamSettings()


def after(rewards, preset):
    competence = Competence(value=0.5)
    for reward in rewards:
        competence = update_competence(competence, reward, RULES, PRESETS[preset])
    return competence


def test_paper_takes_a_fixed_step():
    assert after([1, 0, 1], "paper").value == pytest.approx(0.6185)  # 0.65, 0.455, 0.6185


def test_default_step_shrinks_as_evidence_grows():
    assert after([1, 0], "default").value == pytest.approx(0.5)  # 0.65 - 0.65 * 3/13


def test_default_step_opens_again_when_a_steady_agent_drifts():
    assert after([1] * 200 + [0] * 2, "default").value > 0.9
    assert after([1] * 200 + [0] * 10, "default").value < 0.4


@given(st.lists(st.floats(0, 1), max_size=60), st.sampled_from(["default", "paper"]))
def test_competence_stays_in_range_and_counts_each_task(rewards, preset):
    competence = after(rewards, preset)
    assert 0 <= competence.value <= 1
    assert competence.tasks == len(rewards)


def test_synergy_reads_zero_until_the_fifth_joint_task():
    synergy, readings = Synergy(value=0.5), []
    for _ in range(5):
        synergy = update_synergy(synergy, 1, RULES)
        readings.append(read_synergy(synergy, RULES))
    assert readings == pytest.approx([0, 0, 0, 0, 1 - 0.5 * 0.7**5])


def test_credit_is_shared_in_the_paper_and_each_members_own_by_default():
    task = outcome(1, a=None, b=0)
    assert credit(task, PRESETS["paper"]) == {"a": 1, "b": 1, "c": 1}
    assert credit(task, PRESETS["default"]) == {"a": 1, "b": 0}


def test_critics_get_no_credit_for_their_anchors_answer():
    assert credit(outcome(1, a=0, b=None, c=None), PRESETS["default"]) == {"a": 0}


def test_agents_on_one_model_share_their_evidence():
    records = {"a1": (0.9, 2), "a2": (0.2, 16), "b1": (0.7, 18), "b2": (0.5, 0)}
    candidates = [Applicant(name, *record, style=()) for name, record in records.items()]
    roster = {name: Agent(id=name, model=name[0]) for name in records}
    # The models' means are 6/20 and 13.6/20.
    shared = [c.competence for c in share_evidence(candidates, roster, RULES)]
    assert shared == pytest.approx([31.8 / 102, 33.2 / 116, 80.6 / 118, 0.68])
    assert share_evidence(candidates[:2], roster, RULES) == candidates[:2]
