import json

import pytest

from tests.support.scripted_model import error
from tests.support.scripts import Gate, agreeable


def test_every_call_but_healthz_needs_the_token(pool):
    paths = pool.get("/openapi.json")["paths"] | {"/openapi.json": ["get"]}
    assert len(paths) > 8
    for path, methods in paths.items():
        for method in methods:
            response = pool.http.request(method, path, headers={"Authorization": "Bearer no"})
            assert response.status_code == (200 if path == "/healthz" else 401), path


def test_task_is_accepted_then_running_then_done(pool, model):
    model.script = gate = Gate()
    accepted = pool.http.post("/v1/tasks", json={"prompt": "2 + 2?", "niche": "sums: a.b *"})
    assert (accepted.status_code, accepted.json()["status"]) == (202, "queued")
    task_id = accepted.json()["id"]
    team = pool.team_of(task_id)
    assert pool.get(f"/v1/tasks/{task_id}", wait=0.1)["status"] == "running"
    gate.open()
    result = pool.result(task_id)
    assert (result["status"], result["team"], result["reward"]) == ("done", team, None)
    assert result["niche"] == "sums: a.b *"


@pytest.mark.parametrize(
    ("body", "status"),
    [(b"{", 422), (b'{"prompt": 1, "x": 2}', 422), (b" " * 1_100_000, 413)],
    ids=["broken", "unknown field", "huge"],
)
def test_bad_task_is_refused(pool, body, status):
    assert pool.http.post("/v1/tasks", content=body).status_code == status


def test_id_of_another_task_is_refused_and_that_task_is_kept(pool):
    first = pool.solve("One", id="taken")
    assert pool.http.post("/v1/tasks", json={"prompt": "Two", "id": "taken"}).status_code == 409
    assert pool.result("taken") == first


def test_unknown_ids_are_not_found(pool):
    assert pool.http.get("/v1/tasks/nobody").status_code == 404
    assert pool.http.get("/v1/tasks/nobody/trace").status_code == 404
    assert pool.http.post("/v1/agents/nobody/isolate").status_code == 404


def test_failed_task_runs_again_when_submitted_again(pool, model):
    model.script = lambda _: error(401, "Incorrect API key provided.", "invalid_api_key")
    failed = pool.solve("Hi", id="again")
    assert (failed["status"], failed["failure"]) == ("failed", "endpoint")
    assert "key" in failed["error"]
    model.script = agreeable
    assert pool.solve("Hi", id="again")["status"] == "done"


def test_reward_moves_the_competence_of_the_team_alone(pool):
    team = pool.solve("2 + 2?", reference="4", niche="once")["team"]
    pool.settle()
    moved = {a["id"]: a for a in pool.agents().values() if "once" in a["competence"]}
    assert moved.keys() == set(team)
    assert {(a["competence"]["once"], a["tasks"]["once"]) for a in moved.values()} == {(0.65, 1)}


def test_events_tell_a_tasks_way(pool):
    with pool.http.stream("GET", "/v1/events") as stream:
        lines = stream.iter_lines()
        next(lines)
        task_id = pool.submit("2 + 2?", reference="4")
        events = (json.loads(line[5:]) for line in lines if line.startswith("data:"))
        mine = (event["kind"] for event in events if event["detail"].get("task") == task_id)
        assert {next(mine), next(mine), next(mine)} == {"accepted", "started", "graded"}
