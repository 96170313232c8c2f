import hashlib
import json
import re

import pytest

from tests.support.learned import answers_held, knowledge
from tests.support.pools import until
from tests.support.scripts import Gate, agreeable, filled
from tests.support.ticket_world import (
    DESKS,
)


def parrot(request):
    """Repeats a marker in every lesson, reflection and persona that it could have come into."""
    marker = re.search(r"zq\w+", request.text)
    if marker and request.fields & {"reflection", "differences", "principle", "lesson", "persona"}:
        return filled(request.schema, f"You are told {marker[0]}.")
    return agreeable(request)


def test_forgotten_text_is_nowhere_and_no_rollback_brings_it_back(pool, own_model):
    own_model.script, marker = parrot, "zqxjkvwmarker"
    task = {"choices": DESKS, "tags": [f"{marker}@example.com"]}
    pool.learn(f"{marker} wrote", id="own", reference="login", niche=f"of {marker}", **task)
    pool.learn(f"{marker} again", id="shared", reference="billing", niche="shared", **task)
    pool.tell("shared", reference="billing", comment=f"{marker} is a regular.")
    pool.learn("untouched", id="other", choices=DESKS, niche="shared")
    pool.snapshot("knowing")
    assert pool.files_with(marker)

    forgotten = pool.place.json("forget", "--tag", task["tags"][0])
    assert {"own", "shared"} <= set(forgotten["tasks"])
    assert pool.files_with(marker) == []
    pool.roll_back("knowing")
    own_model.requests.clear()
    pool.learn("wrote again", choices=DESKS, reference="login", niche="shared")
    paths = ("export", "agents", "lessons?experiences=1", "tasks", "progress", "topology/history")
    seen = [pool.http.get(f"/v1/{path}").text for path in (*paths, "tasks/shared/trace")]
    assert marker not in "".join([*seen, *(request.text for request in own_model.requests)])
    assert pool.result("other")["status"] == "done"
    assert "shared" in pool.get("/v1/progress")["niches"]
    assert answers_held(pool, "shared") == {"login"}


def test_persona_written_from_a_forgotten_task_goes_from_the_pool_and_its_snapshots(
    ticket_pool, own_model
):
    own_model.script = parrot
    pool = ticket_pool(preset="paper", lifecycle={"every": 2})  # it forks on little evidence
    for prompt in ("zqpersona", "tax"):
        pool.learn(prompt, id=prompt[0], choices=DESKS, reference="billing", niche="n")
    assert "You are told zqpersona." in {agent["persona"] for agent in pool.agents().values()}
    name = pool.snapshot()
    assert pool.post("/v1/forget", {"ids": ["z"]}, wait=60)["done"]
    pool.roll_back(name)
    assert "zqpersona" not in json.dumps(knowledge(pool))
    assert pool.files_with("zqpersona") == []


@pytest.mark.parametrize("held", ["answer", "reflection"])
def test_task_or_dream_in_flight_is_forgotten_even_across_a_crash(ticket_pool, own_model, held):
    pool = ticket_pool(preset="paper" if held == "reflection" else "default")
    marker = f"zqflying{held}"
    own_model.script = gate = Gate(parrot, lambda request: held in request.fields)
    task = {"prompt": marker, "choices": DESKS, "reference": "login", "niche": "shared"}
    task_id = pool.post("/v1/tasks", task, unhurried=True)["id"]
    until(lambda: gate.held)
    assert pool.post("/v1/forget", {"ids": [task_id]}, wait=0) == {
        "tasks": [task_id],
        "done": False,
    }
    assert pool.http.post("/v1/tasks", json={"id": task_id, "prompt": "?"}).status_code == 409
    if held == "reflection":
        pool.kill("gateway")
    gate.open()
    pool.wait_until_healthy()
    until(lambda: not pool.get("/v1/status")["forgetting"])
    assert pool.files_with(marker) == []
    assert marker not in json.dumps(knowledge(pool))


def test_forgotten_task_that_was_still_queued_is_never_run(ticket_pool, own_model):
    pool = ticket_pool(tasks_at_once=1)
    own_model.script = gate = Gate()
    ahead = pool.submit("invoice", choices=DESKS)
    until(lambda: gate.held)
    task_id = pool.submit("zqqueued", choices=DESKS)
    assert pool.post("/v1/forget", {"ids": [task_id]}, wait=0)["tasks"] == [task_id]
    gate.open()
    until(lambda: not pool.get("/v1/status")["forgetting"])
    assert pool.result(ahead)["status"] == "done"
    assert "zqqueued" not in "".join(request.text for request in own_model.requests)
    assert pool.files_with("zqqueued") == []


def test_export_does_not_hold_a_tags_plain_digest_and_the_tag_still_works_after_import(ticket_pool):
    old, new, tag = ticket_pool(), ticket_pool(), "ada@example.com"
    old.learn("zqtagged", id="hers", choices=DESKS, reference="login", tags=[tag])
    export = old.get("/v1/export")
    assert tag not in json.dumps(export)
    assert hashlib.sha256(tag.encode()).hexdigest()[:12] not in json.dumps(export)
    new.post("/v1/import", export)
    assert new.post("/v1/forget", {"tags": [tag]}, wait=60) == {"tasks": ["hers"], "done": True}
    assert new.files_with("zqtagged") == []
