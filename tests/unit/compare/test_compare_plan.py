"""What a comparison will run, and what it refuses before it spends."""

import json
import os

import pytest

from evomesh.config.settings import load_settings
from evomesh.errors import UserError
from evomesh.inputs.reading import read_tasks
from evomesh_compare.arms import ARMS
from evomesh_compare.estimate import estimate_tokens
from evomesh_compare.plan import Design, make_plan
from evomesh_compare.streams import read_stream
from evomesh_compare.variables import in_force
from tests.support.pools import Workplace
from tests.support.scripts import models_toml

SUMS = [{"prompt": f"{n} + 1?", "reference": n + 1} for n in range(9)]
LABELS = [{"prompt": "Hello", "reference": "a", "choices": ["a", "b"]}]


@pytest.fixture
def plan(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def make(tasks=SUMS, toml="", **design):
        (tmp_path / "evomesh.toml").write_text(toml)
        rows = read_tasks(tmp_path / Workplace(tmp_path).write_tasks(tasks), {})
        return make_plan("tasks", rows, Design(**design), load_settings(), tmp_path / "out")

    return make


def settings_of(run):
    with in_force(run.variables):
        return load_settings()


def test_nearest_neighbour_is_usual_only_with_choices(plan):
    with_choices, without = ({r.arm.name for r in plan(tasks).runs} for tasks in (LABELS, SUMS))
    assert with_choices - without == {"nearest-neighbour", "logistic-regression"}


def test_every_arm_has_settings_of_its_own(plan):
    environment = dict(os.environ)
    names = ",".join(ARMS.keys() - {"frozen", "self-consistency"})
    runs = plan(LABELS, arms=names).runs
    assert len({settings_of(run).model_dump_json() for run in runs}) == len(runs)
    assert dict(os.environ) == environment


def test_arms_share_each_seeds_order(plan):
    runs = plan(arms="one-agent,default", seeds="0,1", limit=5).runs
    first, second, third, fourth = ([row.line for row in run.rows] for run in runs)
    assert first == second == [1, 2, 3, 4, 5]
    assert third == fourth != first


def test_pool_of_several_models_meets_one_agent_on_each(plan):
    toml = models_toml("http://127.0.0.1:1/v1", small=5, large=5) + "seed = 7\n"
    runs = plan(toml=toml, arms="one-agent,self-consistency:large,paper+ring:new").runs
    small, large, sampled, moved = map(settings_of, runs)
    assert small.founders() == {"small": 1, "large": 0}
    assert large.founders() == sampled.founders() == {"small": 0, "large": 1}
    assert (large.models[1].seed, sampled.models[1].seed) == (7, None)
    assert (moved.founders()["new"], moved.preset, moved.topology) == (10, "paper", "ring")


def test_earlier_work_is_not_used_for_other_tasks_or_settings(plan):
    def folder(**changes):
        return plan(arms="default", **changes).runs[0].folder

    assert folder() == folder(also="paper", seeds="0,1")
    assert len({folder(), folder(tasks=SUMS[1:]), folder(toml="rounds = 2")}) == 3


def test_estimate_counts_samples_and_seeds(plan):
    one, two = (estimate_tokens(plan(LABELS, seeds=seeds)) for seeds in ("0", "0,1"))
    assert one["nearest-neighbour"] == 0
    assert one["self-consistency"] == pytest.approx(5 * one["one-agent"], rel=0.1)
    assert two["default"] == pytest.approx(2 * one["default"], rel=0.1)


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        ({"tasks": [*SUMS, {"prompt": "Why?"}]}, "line 10: it has no reference"),
        ({"arms": "one-agnet"}, "'one-agnet' is not one of"),
        ({"arms": ","}, "names no arm"),
        ({"arms": "one-agent+ring"}, "only the arms that are pools"),
        ({"also": "nearest-neighbour"}, "needs choices"),
        ({"seeds": "three"}, "whole numbers"),
        ({"candidate": "other"}, "evomesh export"),
        ({"toml": 'redis_url = "redis://127.0.0.1:1"'}, "pools of its own"),
    ],
)
def test_mistake_is_named(plan, mistake, cause):
    with pytest.raises(UserError, match=cause):
        plan(**mistake)


def test_code_stream_keeps_the_tests_that_fit(plan, tmp_path, capsys):
    plus = {"prompt": "Add.", "code": "def add(a, b): ...", "test": "assert add(1, 1) == 2"}
    contest = {
        "description": "Add two numbers.",
        "public_tests": {"input": ["1 2"], "output": ["3"]},
        "private_tests": {"input": ["9" * 300_000], "output": ["0"]},
        "generated_tests": {"input": ["2 2"], "output": ["4"]},
    }
    (tmp_path / "mbppplus.jsonl").write_text(
        json.dumps(plus | {"test_imports": [], "test_list": ["assert add(0, 0) == 0"]})
    )
    (tmp_path / "codecontests.jsonl").write_text(json.dumps(contest))
    first, second = (row.task for row in plan(read_stream("code", tmp_path)).runs[0].rows)
    assert (first.niche, first.tests) == ("mbppplus", (plus["test"],))
    assert second.tests == ("assert_prints('1 2', '3')", "assert_prints('2 2', '4')")
    assert "1 tasks have more tests" in capsys.readouterr().err


def test_record_of_another_set_is_named(tmp_path):
    (tmp_path / "math.jsonl").write_text('{"problem": "1 + 1?", "answer": "2"}')
    with pytest.raises(UserError, match="line 1: it lacks the field 'level'"):
        read_stream("math", tmp_path)
