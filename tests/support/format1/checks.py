"""Holds an upgraded pool to what the API of release 0.1 said of it."""

import pytest

ROSTER_FIELDS = ("model", "state", "competence", "tasks", "persona", "lineage")


def roster(agents):
    return {agent["id"]: {name: agent[name] for name in ROSTER_FIELDS} for agent in agents}


def assert_knows(pool, said):
    pool.settle()
    assert roster(pool.get("/v1/agents")) == roster(said["agents"])
    for old in said["lessons"]:
        new = pool.get(f"/v1/lessons/{old['id']}")
        assert (new["niche"], new["text"]) == (old["niche"], old["text"]), old
        assert new["source"]["task"] == old["source"]["task"]
        assert new["case"] == old["case"] or old["case"] is None, old
        if old["text"]:
            assert (new["id"], new["holders"]) == (old["id"], old["holders"])
            assert new["record"] == pytest.approx(old["record"])
    written = {one["id"] for one in pool.get("/v1/lessons") if one["text"]}
    assert written == {one["id"] for one in said["lessons"] if one["text"]}


def labels(pool):
    """Gives the label of each graded case, by its task's id."""
    pool.settle()
    return {case["id"]: case["label"] for case in pool.get("/v1/cases", limit=200)["cases"]}


def seats(agents):
    """Counts the rewards that competence holds: three for each task that a team voted on."""
    return sum(sum(agent["tasks"].values()) for agent in agents)
