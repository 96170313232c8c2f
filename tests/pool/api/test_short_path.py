"""A task takes no step that it does not need."""

from evomesh_memory.handlers import retrieval
from tests.support.pools import until
from tests.support.scripts import COLOURS, Gate, agreeable


def test_labels_need_one_call_one_consultation_and_no_grader(new_pool, own_model, monkeypatch):
    pool, task = new_pool(agents=3, recall=False), {"prompt": "The sea?", "niche": "n", **COLOURS}
    pool.stop("grader")
    graded = pool.http.post("/v1/tasks?wait=60", json=task | {"id": "one", "reference": "red"})
    assert (graded.status_code, graded.json()["reward"]) == (200, 1)
    pool.tell("one", reference="blue")
    until(lambda: pool.result("one")["reward"] == 0)

    asked, retrieve = [], retrieval.retrieve
    monkeypatch.setattr(retrieval, "retrieve", lambda *all: asked.append(1) or retrieve(*all))

    def needs_no_second_request():
        asked.clear()
        return pool.solve(**task)["cases"] == ["one"] and not asked

    until(needs_no_second_request)

    own_model.script = gate = Gate(agreeable)
    late = pool.http.post("/v1/tasks?wait=0.05", json=task | {"id": "late"})
    assert (late.status_code, late.json()["answer"]) == (202, None)
    gate.open()
    assert pool.result("late")["status"] == "done"


def test_waiting_tasks_do_not_start_from_what_was_forgotten_meanwhile(new_pool, own_model):
    pool, job = new_pool(agents=3, recall=False), {"niche": "n", **COLOURS}
    pool.learn("The sea of Ms Quill?", id="source", reference="red", **job)
    pool.solve("The sea?", **job)
    pool.stop("teams")
    reader = pool.submit("The sea?", **job)
    pool.submit("The sea of Mr Finch?", id="waiting", **job)
    until(lambda: pool.get("/v1/status")["backlog"] >= 2)
    pool.post("/v1/forget", {"ids": ["source", "waiting"]}, wait=0)
    own_model.requests.clear()
    pool.start("teams")
    assert pool.result(reader)["status"] == "done"
    until(lambda: not pool.get("/v1/status")["forgetting"])
    assert not any(name in one.text for one in own_model.requests for name in ("Quill", "Finch"))
    assert pool.files_with("Quill") == []
