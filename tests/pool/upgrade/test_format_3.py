"""Homes, a backup and an export that release 0.3 really wrote."""

import json
import subprocess

import pytest

from tests.support.format1.story import copy_home, unpack
from tests.support.format3 import story
from tests.support.local_pool import LocalPool

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    return unpack(tmp_path_factory.mktemp("format3"), story.ARCHIVE)


@pytest.fixture(params=["sqlite", "postgresql"])
def pool(request, tmp_path, own_model):
    """A pool on each database, which is not yet started."""
    own_model.script = story.reply
    on_server = request.param == "postgresql"
    url = {"database_url": request.getfixturevalue("new_database")()} if on_server else {}
    return LocalPool(tmp_path, own_model, story.settings_for(own_model), **url)


def assert_as_taught(pool, said):
    assert story.learned(pool) == said["learned"]
    for probe, old in zip(story.PROBES, said["probes"], strict=True):
        new = pool.solve(**probe)
        assert (new["answer"], new["path"]) == (old["answer"], old["path"])
        assert new["confidence"] == pytest.approx(old["confidence"], abs=0.05)


def assert_results_stand(pool, said):
    assert said["results"].keys() <= {one["id"] for one in pool.get("/v1/results")["results"]}
    for task_id, old in said["results"].items():
        new = pool.result(task_id)
        for name in ("answer", "reward", "confidence", "needs_review", "team", "tokens"):
            assert new[name] == old[name]
    assert [one["name"] for one in pool.get("/v1/snapshots")] == ["loaded"]
    assert [one["name"] for one in pool.get("/v1/tokens")] == ["acme-admin"]


def test_a_home_opens_whole_and_its_open_tasks_end(pool, stored):
    url = pool.place.env.get("EVOMESH_DATABASE_URL")
    said = copy_home(stored, "postgresql" if url else "sqlite", pool.place.home)
    if url:
        load = ["psql", "-q", "-v", "ON_ERROR_STOP=1", "-f", stored / "postgresql.sql", url]
        subprocess.run(load, check=True, stdout=subprocess.DEVNULL)
    with pool:
        assert pool.result("answered")["answer"] == "Answer: 107"
        assert pool.result("staffed")["answer"] == "Answer: 109"
        assert_results_stand(pool, said)
        assert_as_taught(pool, said)


def test_a_backup_opens_whole(pool, stored):
    said = json.loads((stored / "sqlite.json").read_text())
    with pool:
        pool.place.output("backup", "--restore", stored / "pool.backup")
        assert_results_stand(pool, said)
        assert_as_taught(pool, said)


def test_an_export_opens_whole(pool, stored):
    with pool:
        pool.place.output("import", stored / "export.json")
        assert_as_taught(pool, json.loads((stored / "sqlite.json").read_text()))
