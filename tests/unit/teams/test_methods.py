from dataclasses import replace
from random import Random

import pytest
from pydantic import ValidationError

from evomesh.config.endpoint import Endpoint
from evomesh.config.settings import Settings
from evomesh.grading.expectation import answer_form
from evomesh.kinds.registry import kind_of
from evomesh.messages.plan import Plan
from evomesh.methods.registry import methods_for
from evomesh.records import Agent
from evomesh.task import Task
from evomesh_lifecycle.methods import with_method
from evomesh_teams.policy.patterns import one_method_each
from evomesh_teams.policy.planning import plan_task
from tests.unit.teams.test_policy import MODELS, USUAL, counted, policy_of

TWO_WAYS = (replace(MODELS[0], others=("a+program",)), *MODELS[1:])
RACE = Plan(models=("a", "a+program"))


@pytest.mark.parametrize(
    ("fields", "listed", "expected"),
    [
        ({"reference": "4"}, None, "reason program direct"),
        ({"reference": "Paris"}, None, "direct program reason"),
        ({"prompt": "Which?\n(A) this\n(B) that", "reference": "A"}, None, "direct reason"),
        ({"choices": ["red", "blue"]}, None, "direct"),
        ({"schema": {"type": "object"}}, None, "direct"),
        ({}, None, "direct"),
        ({"choices": ["red", "blue"]}, ["reason", "direct"], "reason direct"),
        ({"tests": ["assert f()"]}, ["program"], "direct"),
    ],
)
def test_only_methods_that_suit_or_are_listed_are_tried(fields, listed, expected):
    kind = kind_of(answer_form(Task(**{"prompt": "?"} | fields)))
    assert methods_for(kind, listed, sandbox=True) == expected.split()
    assert "program" not in methods_for(kind, listed, sandbox=False)


def test_unknown_method_is_refused_with_the_known_ones():
    with pytest.raises(ValidationError, match="'guess' is not one of program, reason, direct"):
        Endpoint(name="m", model="m", methods=["guess"])


def test_race_of_methods_runs_only_on_graded_tasks_and_ends_when_they_are_alike():
    def raced(jobs, graded):
        policy = policy_of(jobs, TWO_WAYS)
        return "a+program" in plan_task(policy, 0, {}, Random(0), graded).models

    jobs = counted(*USUAL)
    assert raced(jobs, graded=1) and not raced(jobs, graded=0)
    assert not raced(counted((10, RACE, "right right"), jobs=jobs), graded=1)


def test_method_that_wins_its_race_takes_its_models_seat():
    jobs = counted(*USUAL, (20, RACE, "x right"))
    assert set(policy_of(jobs, TWO_WAYS).panel) == {"a+program", "b", "dear"}


def test_most_forks_keep_the_method_and_some_vary_it():
    forks = [Agent(id=f"a{n}", model="m", method="program") for n in range(60)]
    methods = [with_method(fork, Settings()).method for fork in forks]
    assert set(methods) == {"direct", "reason", "program"} and methods.count("program") > 30
    assert with_method(Agent(id="a01", model="m"), Settings(preset="paper")).method is None


def test_one_models_methods_do_not_count_as_models_that_agree():
    split = one_method_each({"a+programW aW br": 2, "aR aR": 1})
    assert split == {"a+programW br": 1, "aW br": 1, "aR aR": 1}
