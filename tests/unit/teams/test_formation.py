from collections import Counter
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evomesh.config.method import TeamSettings
from evomesh.records import Competence, Profile
from evomesh_teams.formation import (
    Applicant,
    candidates_for,
    circle_of,
    complete_team,
    overlap,
    pick_anchor,
    pick_complement,
    pick_scout,
)

WEIGHTS = TeamSettings()
ANCHOR = Applicant("anchor", 0.9, 9, (1, 0))


def test_overlap_is_the_cosine_over_all_niches_with_the_prior_for_untried_ones():
    profiles = {
        "a": Profile(niches={"x": Competence(value=1.0)}),
        "b": Profile(niches={"y": Competence(value=1.0)}),
    }
    a, b = candidates_for("x", ["a", "b"], profiles, prior=0.5)
    assert overlap(a, b) == pytest.approx(0.8)  # (0.5 + 0.5) / 1.25


def test_complement_trades_competence_against_overlap_and_synergy():
    alike = Applicant("alike", 0.8, 0, (1, 0))  # 0.5 * 0.8 = 0.40
    unlike = Applicant("unlike", 0.3, 0, (0, 1))  # 0.5 * 0.3 + 0.3 = 0.45
    assert pick_complement([alike, unlike], ANCHOR, {}, WEIGHTS, Random(0)) is unlike
    assert pick_complement([alike, unlike], ANCHOR, {"alike": 0.3}, WEIGHTS, Random(0)) is alike


def test_scout_trades_inexperience_against_overlap():
    unlike = Applicant("unlike", 0.5, 1, (0, 1))  # 0.7 / 2 + 0.3 = 0.65
    new = Applicant("new", 0.5, 0, (1, 0))  # 0.7
    tried = Applicant("tried", 0.5, 1, (1, 0))  # 0.35
    assert pick_scout([unlike, new], ANCHOR, ANCHOR, WEIGHTS, Random(0)) is new
    assert pick_scout([tried, unlike], ANCHOR, ANCHOR, WEIGHTS, Random(0)) is unlike


def test_ties_break_at_random_from_the_seed():
    equals = candidates_for("x", list("abcd"), {}, prior=0.5)
    picks = [pick_anchor(equals, WEIGHTS, Random(seed)).id for seed in range(200)]
    assert min(Counter(picks)[name] for name in "abcd") > 30
    assert picks == [pick_anchor(equals, WEIGHTS, Random(seed)).id for seed in range(200)]


@given(st.lists(st.floats(0, 1), min_size=1, max_size=8), st.randoms())
def test_team_is_distinct_agents_led_by_the_most_competent(values, ties):
    candidates = [Applicant(str(n), value, 0, (value,)) for n, value in enumerate(values)]
    team = complete_team(pick_anchor(candidates, WEIGHTS, ties), candidates, {}, WEIGHTS, ties)
    assert len(set(team)) == len(team) == min(3, len(values))
    assert values[int(team[0])] == pytest.approx(max(values), abs=1e-8)


def test_among_close_candidates_a_manager_anchors_and_a_reviewer_criticises():
    best, manager = Applicant("best", 0.8, 0, (1, 0)), Applicant("m", 0.76, 0, (1, 0), "manager")
    reviewer = Applicant("r", 0.76, 0, (1, 0), "reviewer")
    assert pick_anchor([best, manager], WEIGHTS, Random(0)) is manager
    assert pick_anchor([ANCHOR, manager], WEIGHTS, Random(0)) is ANCHOR
    assert pick_complement([best, reviewer], ANCHOR, {}, WEIGHTS, Random(0)) is reviewer


@pytest.mark.parametrize("size", [1, 2, 3, 20, 200])
def test_regular_partners_are_few_and_everyone_is_somebodys(size):
    everyone = candidates_for("new", [f"a{n}" for n in range(size)], {}, 0.5)
    circles = [circle_of(anchor, everyone) for anchor in everyone]
    assert all(min(2, size - 1) <= len(circle) <= 5 for circle in circles)
    assert all(anchor not in circle for anchor, circle in zip(everyone, circles, strict=True))
    assert size == 1 or {partner for circle in circles for partner in circle} == set(everyone)


def test_random_teams_ignore_every_record():
    pool = [ANCHOR, *(Applicant(name, 0.1, 0, (0, 1)) for name in "abc")]
    dice, weights = Random(0), TeamSettings(at_random=True)
    teams = {
        complete_team(pick_anchor(pool, weights, dice), pool, {}, weights, dice) for _ in range(300)
    }
    assert len(teams) == 4 * 3 * 2
