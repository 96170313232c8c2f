import json
import shutil
from statistics import fmean

import pytest

from tests.support.learned import knowledge
from tests.support.local_pool import LocalPool
from tests.support.rule_world import FACTORS, follow_rules, rule_of, rule_tasks
from tests.support.scripted_model import ScriptedModel

pytestmark = pytest.mark.slow

TASKS = rule_tasks(120)


def run(pool, tasks):
    printed = pool.place.output("run", pool.place.write_tasks(tasks), "--concurrency", 1)
    return [json.loads(line) for line in printed.splitlines()]


def way(result):
    return result["team"], result["structure"], result["answer"], result["tokens"]


@pytest.fixture(scope="module")
def rule_model():
    with ScriptedModel(follow_rules) as server:
        yield server


@pytest.fixture(scope="module")
def taught(tmp_path_factory, rule_model):
    """A stopped pool's home that has met 120 tasks, with a restart half way, and their results."""
    with LocalPool(tmp_path_factory.mktemp("taught"), rule_model, embedding=None) as pool:
        results = run(pool, TASKS[:60])
        pool.restart()
        results += run(pool, TASKS[60:])
    return pool.place.folder, results


@pytest.fixture
def copy_of_taught(taught, tmp_path):
    return shutil.copytree(taught[0], tmp_path / "copy", symlinks=True)


def test_first_sight_of_each_rule_fails_and_the_last_forty_tasks_succeed(taught):
    _, results = taught
    assert {rule_of(task) for task in TASKS[:8]} == set(FACTORS)
    assert [result["reward"] for result in results[:8]] == [0] * 8
    assert fmean(result["reward"] for result in results[-40:]) >= 0.9


def test_proven_anchor_answers_alone_and_teams_are_still_sampled(taught):
    late = taught[1][-40:]
    assert {result["path"] for result in late} == {"solo", "team"}
    assert {len(result["team"]) for result in late if result["path"] == "solo"} == {1}


def test_nothing_is_learned_with_learning_off(new_pool, own_model):
    own_model.script = follow_rules
    assert {result["reward"] for result in run(new_pool(learning=False), TASKS[:24])} == {0}


def test_seeded_run_repeats(taught, rule_model, tmp_path):
    with LocalPool(tmp_path, rule_model, embedding=None) as pool:
        again = run(pool, TASKS[:25])
    assert list(map(way, again)) == list(map(way, taught[1][:25]))


def test_import_has_the_same_agents_memories_and_records_and_an_export_has_no_secret(
    copy_of_taught, rule_model, tmp_path
):
    export = tmp_path / "pool.json"
    with LocalPool(copy_of_taught, rule_model, embedding=None) as old:
        learned = knowledge(old)
        old.place.output("export", export)
    secrets = [file.read_text() for file in (old.place.home / "secrets").glob("*/*")]
    assert len(secrets) > 20
    assert not any(secret in export.read_text() for secret in secrets)

    (padded := tmp_path / "large.json").write_bytes(b" " * (257 << 20) + export.read_bytes())
    with LocalPool(tmp_path / "new", rule_model, embedding=None) as new:
        new.place.output("import", padded)
        padded.unlink()
        assert knowledge(new) == learned
        assert len(new.get("/v1/lessons")) >= len(FACTORS)
        assert new.solve(**rule_tasks(1, seed=1)[0])["reward"] == 1
        refused = new.place.call("import", export)
        assert (refused.returncode, "empty home" in refused.stderr) == (1, True)


def test_lessons_are_still_found_after_a_change_of_embedder(copy_of_taught, rule_model):
    with LocalPool(copy_of_taught, rule_model) as pool:
        results = [pool.solve(task["prompt"]) for task in TASKS[:8]]
    assert [r["answer"] for r in results] == [f"Answer: {t['reference']}" for t in TASKS[:8]]
