"""Named jobs: their versions, their evidence, and each way of naming one."""

import csv
import json
from pathlib import Path

import pytest

from evomesh.storage.tables import NICHE_RECORDS
from evomesh_memory.advisor.embedder import Embedder
from tests.support.format3.story import TICKETS, TOPICS
from tests.support.pools import assert_one_sentence

EXAMPLE = Path(__file__).parents[3] / "examples/jobs.toml"
TRIAGE = {"instruction": "Route this message.", "choices": list(TOPICS)}
DESCRIBED = {"billing": "Charges and invoices", "shipping": "Parcels"}
PROBE = "Their lamp was charged twice"


def put(pool, name, **fields):
    return pool.http.put(f"/v1/jobs/{name}", json=fields).raise_for_status().json()


def refusal(pool, **fields):
    reply = pool.http.post("/v1/tasks", json={"prompt": "x", **fields})
    assert reply.is_client_error
    return reply.json()["detail"]


def gist(result):
    return result["job"], result["job_version"], result["path"], result["answer"]


def test_a_name_adopts_the_evidence_and_each_version_keeps_it(new_pool):
    pool = new_pool(agents=3)
    pool.post("/v1/cases", {"cases": TICKETS})
    before = pool.solve(PROBE, **TRIAGE, niche="support")
    assert gist(before) == (None, None, "recall", "billing")

    assert put(pool, "triage", **TRIAGE) == put(pool, "triage", **TRIAGE)
    for asked in ({"job": "triage"}, TRIAGE):
        after = pool.solve(PROBE, **asked)
        assert gist(after) == ("triage", 1, "recall", "billing")
        assert after["confidence"] == before["confidence"]
    again = [{"job": "triage", "prompt": t["prompt"], "reference": t["reference"]} for t in TICKETS]
    assert pool.post("/v1/cases", {"cases": again})["stored"] == 0
    put(pool, "twin", **TRIAGE)
    assert pool.get("/v1/cases", job="twin")["total"] == 0
    assert pool.get("/v1/cases", job="triage")["total"] == len(TICKETS)
    assert pool.post("/v1/cases", {"cases": [again[0] | {"job": "twin"}]})["stored"] == 1

    put(pool, "triage", **TRIAGE, thrift=0)
    careful = pool.solve(PROBE, job="triage", id="once")
    assert careful["job_version"] == 2
    assert careful["path"] != "recall"
    assert careful["confidence"] is not None
    put(pool, "triage", **TRIAGE)
    assert pool.solve(PROBE, job="triage", id="once") == careful

    renamed = pool.place.json("labels", "rename", "billing", "money", "--job", "triage")
    after = pool.solve(PROBE, job="triage")
    assert gist(after) == ("triage", 4, "recall", "money")
    assert after["confidence"] == pytest.approx(before["confidence"], abs=0.05)
    export = pool.http.get("/v1/export").content
    pool.roll_back(renamed["undo"]["name"])
    assert gist(pool.solve(PROBE, job="triage")) == ("triage", 3, "recall", "billing")

    put(pool, "triage", **TRIAGE | {"instruction": "Route it."})
    fresh = pool.solve(PROBE, job="triage")
    assert fresh["job_version"] == 5
    assert fresh["confidence"] is not None

    acme = {"tenant": "acme"}
    assert pool.get("/v1/definitions", **acme) == []
    pool.http.post("/v1/import", content=export, params=acme).raise_for_status()
    moved = pool.post("/v1/tasks", {"prompt": PROBE, "job": "triage"}, **acme)["id"]
    assert gist(pool.get(f"/v1/tasks/{moved}", wait=60, **acme)) == ("triage", 4, "recall", "money")
    assert pool.get("/v1/cases", job="triage", **acme)["total"] == len(TICKETS)


def test_a_job_is_named_through_each_interface(new_pool, own_model, monkeypatch):
    embedded, embed = [], Embedder.embed

    async def noting(self, texts, *rest):
        embedded.extend(texts)
        return await embed(self, texts, *rest)

    monkeypatch.setattr(Embedder, "embed", noting)
    pool = new_pool(agents=3)
    place = pool.place
    applied = place.json("jobs", "apply", EXAMPLE)
    odd = {"properties": {"b": {"enum": [None, "'''é"]}, "a": {}}, "type": "object"}
    applied.insert(0, put(pool, "a.b", instruction='Say "\\"\r\n\x1b', schema=odd))
    place.output("jobs", "export", "out.toml")
    assert place.json("jobs", "apply", "out.toml") == place.json("jobs")
    assert place.json("jobs") == sorted(applied, key=lambda job: job["name"])
    (place.folder / "bad.toml").write_text('[ok]\ngrader = "math"\n[bad]\nchoises = ["a"]')
    assert_one_sentence(place.call("jobs", "apply", "bad.toml"), "'bad'", "choises")
    assert pool.http.get("/v1/jobs/ok").status_code == 404

    put(pool, "desk", instruction="Route this.", choices=DESCRIBED)
    assert "'dsk'" in refusal(pool, job="dsk")
    assert "choices" in refusal(pool, job="desk", choices=["a"])
    assert "niche" in refusal(pool, job="desk", niche="other")
    assert "not one of the choices" in refusal(pool, job="desk", reference="sales")

    rows = [("text", "label", "job"), ("Late", "shipping", "desk"), ("Hi", "hello", "nurse")]
    with (place.folder / "rows.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    results = map(json.loads, place.output("run", "rows.csv").splitlines())
    assert [(one["job"], one["input_job"]) for one in results] == [
        ("desk", "desk"),
        (None, "nurse"),
    ]
    assert_one_sentence(place.call("run", "rows.csv", "--job", "dsk"), "'dsk'")
    place.output(
        "learn", place.write_tasks([{"prompt": "Fee", "reference": "billing"}]), "--job", "desk"
    )
    assert place.json("ask", "Charged twice", "--job", "desk")["job"] == "desk"
    assert any("- billing: Charges and invoices" in one.text for one in own_model.requests)
    assert "billing: Charges and invoices" in embedded
    place.output("cases", "export", "cases.csv", "--job", "desk")
    assert place.json("learn", "cases.csv", "--job", "desk")["stored"] == 0

    assert "desk" in [model["id"] for model in pool.get("/v1/models")["data"]]
    for model, job in (("desk", "desk"), ("gpt-4o", None)):
        body = {"model": model, "messages": [{"role": "user", "content": "Lost parcel"}]}
        assert pool.result(pool.post("/v1/chat/completions", body)["id"])["job"] == job
    assert [one["job"] for one in pool.get("/v1/tasks", job="desk")] == ["desk"] * 3
    assert len(pool.get("/v1/search", job="desk")["tasks"]) == 3
    assert [one["name"] for one in pool.get("/v1/jobs", job="desk")] == ["desk"]
    assert {t["result"]["job"] for t in pool.get("/v1/review", job="desk")["tasks"]} == {"desk"}

    token = pool.post("/v1/tokens", {"name": "app", "role": "app"})["secret"]
    as_app = {"headers": {"Authorization": f"Bearer {token}"}}
    assert pool.http.get("/v1/jobs/desk", **as_app).status_code == 200
    assert pool.http.put("/v1/jobs/desk", json=TRIAGE, **as_app).status_code == 403


def test_a_rename_keeps_the_policy_and_what_the_teams_earned(new_pool, own_model):
    own_model.script = lambda _: '{"answer": "billing"}'
    pool = new_pool(agents=3, recall=False)
    put(pool, "triage", **TRIAGE)
    for task_id in [pool.submit(f"Fee {n}", job="triage", reference="billing") for n in range(14)]:
        pool.result(task_id)
    pool.settle()
    before = pool.solve("Fee 99", job="triage", structure="voting")["confidence"]
    export = pool.http.get("/v1/export").content
    pool.http.post("/v1/import", content=export, params={"tenant": "acme"}).raise_for_status()

    def policies():
        pool.settle()
        records = NICHE_RECORDS.rows(pool.store("teams").hgetall(NICHE_RECORDS.key))
        return [records[f"{tenant}:triage"].jobs for tenant in ("default", "acme")]

    old = policies()
    own_model.script = lambda _: '{"answer": "money"}'
    for tenant in ("default", "acme"):
        pool.post("/v1/labels/rename", {"old": ["billing"], "new": "money"}, tenant=tenant)
    [digest] = {case["job"] for case in pool.get("/v1/cases")["cases"]}
    assert policies() == [{digest: record} for one in old for record in one.values()]
    assert before is not None
    after = pool.solve("Fee 99", job="triage", structure="voting")["confidence"]
    assert after == pytest.approx(before, abs=0.03)


def test_forget_takes_an_adopted_niche_and_a_backup_keeps_the_job(new_pool):
    pool = new_pool(agents=3)
    asked = pool.learn("Hello", instruction="Greet.", niche="quillfeather", reference="4")
    other = pool.learn("Hello", instruction="Write to Ms Zanzibar.")
    assert put(pool, "greet", instruction="Greet.")["niche_in_use"] == "quillfeather"
    pool.place.output("forget", asked["id"], other["id"])
    assert not pool.files_with("quillfeather") + pool.files_with("Zanzibar")
    second, backup = new_pool(agents=3), pool.http.get("/v1/backup").content
    assert pool.http.post("/v1/backup", content=backup).status_code == 409
    second.http.post("/v1/backup", content=backup).raise_for_status()
    assert second.get("/v1/jobs/greet") == pool.get("/v1/jobs/greet")


def test_an_open_question_is_adopted_from_every_niche_that_the_pool_spread_it_over(new_pool):
    pool = new_pool(agents=3, niches={"join_cosine": 0.99})
    rows = [{"prompt": "Two and two", "reference": "4"}, {"prompt": "Capital", "reference": "Rome"}]
    pool.post("/v1/cases", {"cases": [row | {"instruction": "Answer."} for row in rows]})
    assert put(pool, "quiz", instruction="Answer.")["niche_in_use"] is None
    assert len({case["niche"] for case in pool.get("/v1/cases", job="quiz")["cases"]}) == 2
    assert pool.post("/v1/cases", {"cases": [row | {"job": "quiz"} for row in rows]})["known"] == 2


async def test_a_job_is_named_on_the_bus(new_pool):
    pool = new_pool(agents=3)
    put(pool, "on-the-bus", instruction="Add these up.")
    async with pool.connect(pool.secret("gateway", "client-seed")) as client:
        done = await client.subscribe("tasks.done.*")
        for job in ("on-the-bus", "unheard-of"):
            task = {"id": job, "job": job, "prompt": "2 + 3?"}
            await client.publish("tasks.submit", json.dumps(task).encode())
        heard = [json.loads((await done.next_msg(60)).data) for _ in range(2)]
    known, unknown = sorted(heard, key=lambda result: result["id"])
    assert (known["job"], known["job_version"]) == ("on-the-bus", 1)
    assert "No job is named 'unheard-of'" in unknown["error"]
