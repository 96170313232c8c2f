"""What a job's new version inherits, and how to try one, undo one and find one."""

import json

import pytest

from tests.support.format3.story import TICKETS, TOPICS
from tests.support.pools import assert_one_sentence, until
from tests.support.scripted_model import error

TYPO = {"instruction": "Route this mesage.", "choices": list(TOPICS)}
MENDED = TYPO | {"instruction": "Route this message."}
FIRST, SECOND, *_ = TOPICS
RULE = f"Send {FIRST} to {SECOND}."
MOVED = TYPO | {"instruction": f"Route this message. {RULE}"}
LABELS = {ticket["prompt"]: ticket["reference"] for ticket in TICKETS}
ROWS = [{"prompt": prompt, "reference": label} for prompt, label in LABELS.items()]
PROBES = {label: f"{prompt} again" for prompt, label in LABELS.items()}


def follows_the_rule(request):
    label = next((LABELS[one] for one in LABELS if one in request.last_user), FIRST)
    if request.model == "weak":
        return {"answer": SECOND}
    return {"answer": SECOND if label == FIRST and RULE in request.text else label}


def apply(pool, fields, name="triage"):
    pool.http.put(f"/v1/jobs/{name}", json=fields).raise_for_status()
    until(lambda: not pool.get(f"/v1/jobs/{name}")["checking"])


def doubts(pool, **query):
    found = pool.get("/v1/cases", doubted=True, limit=1000, **query)["cases"]
    return {(case["label"], case["doubt"]) for case in found}, len(found)


def gist(pool, label):
    result = pool.solve(PROBES[label], job="triage")
    return result["path"] == "recall", result["answer"]


def write_job(pool, fields):
    lines = (f"{name} = {json.dumps(value)}\n" for name, value in fields.items())
    (pool.place.folder / "jobs.toml").write_text("[triage]\n" + "".join(lines))
    return "jobs.toml"


def test_a_version_keeps_what_still_holds_and_sends_the_rest_to_review(new_pool, own_model):
    own_model.script = follows_the_rule
    pool, size = new_pool(agents=3), list(LABELS.values()).count(FIRST)
    apply(pool, TYPO)
    pool.post("/v1/cases", {"cases": [row | {"job": "triage"} for row in ROWS]})
    pool.place.output("cases", "export", "old.csv")
    assert gist(pool, FIRST) == (True, FIRST)

    pool.stop("codream")
    assert pool.http.put("/v1/jobs/triage", json=MENDED).json()["checking"]
    assert gist(pool, FIRST) == (False, FIRST)
    assert not any(one in own_model.requests[-1].text for one in LABELS if one not in PROBES[FIRST])
    pool.start("codream")
    apply(pool, MENDED)
    assert gist(pool, FIRST) == (True, FIRST)
    for question in ({"job": "triage"}, TYPO, MENDED):
        assert pool.post("/v1/cases", {"cases": [row | question for row in ROWS]})["stored"] == 0
    for flags in ((), ("--job", "triage")):
        assert pool.place.json("learn", "old.csv", *flags)["stored"] == 0

    apply(pool, MOVED)
    assert doubts(pool) == ({(FIRST, "changed")}, size)
    assert gist(pool, FIRST) == (False, SECOND)
    assert not pool.solve(PROBES[SECOND], job="triage")["needs_review"]
    one, other, *_ = waiting = pool.get("/v1/cases", suspect=True, limit=1000)["cases"]
    assert len(waiting) == size
    for case, label in ((one, SECOND), (other, FIRST)):
        pool.place.output("cases", "relabel", case["uid"], label)
    assert doubts(pool)[1] == size - 2
    export = pool.http.get("/v1/export").content
    pool.http.post("/v1/import", content=export, params={"tenant": "acme"}).raise_for_status()
    assert doubts(pool, tenant="acme") == doubts(pool)

    assert pool.place.json("jobs", "rollback", "triage")["instruction"] == MENDED["instruction"]
    apply(pool, MENDED)
    assert (doubts(pool)[1], pool.get(f"/v1/cases/{one['uid']}")["label"]) == (0, FIRST)
    assert_one_sentence(pool.place.call("jobs", "rollback", "triage", "9"), "no version 9")

    apply(pool, MENDED | {"choices": ["new", *list(TOPICS)[1:]]})
    assert doubts(pool, label=FIRST)[0] == {(FIRST, "retired")}
    assert doubts(pool)[1] == size
    pool.place.output("cases", "relabel", one["uid"], "new")
    assert doubts(pool)[1] == size - 1
    pool.place.output("cases", "export", "new.csv")
    assert pool.place.json("learn", "new.csv")["stored"] == 0
    assert [one["version"] for one in pool.get("/v1/jobs/triage/versions")] == [1, 2, 3, 4, 5]
    assert pool.post("/v1/forget", {"ids": [other["uid"]]})["tasks"]


def test_a_case_on_which_the_model_always_fails_holds_up_no_check_or_trial(
    new_pool, own_model, monkeypatch
):
    monkeypatch.setattr("evomesh.llm.sending.retry.OUTAGE_SECONDS", 0)
    rows = list({row["reference"]: row for row in ROWS}.values())

    def reply(request):
        fails = "Sort" in request.text or rows[0]["prompt"] in request.last_user
        return error(500, "No.") if fails else follows_the_rule(request)

    own_model.script, pool = reply, new_pool(agents=3)
    for name, fields in (("down", TYPO | {"instruction": "Pick."}), ("triage", TYPO)):
        apply(pool, fields, name)
        pool.post("/v1/cases", {"cases": [row | {"job": name} for row in rows]})
    pool.http.put("/v1/jobs/down", json=TYPO | {"instruction": "Sort."}).raise_for_status()
    apply(pool, MENDED)
    assert doubts(pool)[1] == 0
    assert pool.get("/v1/jobs/down")["checking"]  # nothing is known of its cases
    trial = pool.post("/v1/jobs/triage/try", {"definition": TYPO})
    assert trial["new"]["accuracy"] == pytest.approx(1 - 1 / len(rows), abs=0.001)


def test_a_near_match_is_told_and_a_trial_changes_nothing(new_pool, own_model):
    own_model.script, own_model.name = follows_the_rule, None
    models = [{"name": name, "model": name, "base_url": own_model.url} for name in ("good", "weak")]
    pool = new_pool(agents=3, models=models)
    place, size = pool.place, list(LABELS.values()).count(FIRST)
    pool.post("/v1/cases", {"cases": [row | TYPO for row in ROWS]})
    [digest] = {case["job"] for case in pool.get("/v1/cases")["cases"]}
    flags = ("--choices", "|".join(TOPICS), "--instruction")
    assert "nearly" not in place.call("ask", "Hi", *flags, TYPO["instruction"]).stderr
    assert f"--inherit {digest}" in place.call("ask", "Hi", *flags, "Route it.").stderr
    assert pool.post("/v1/definitions/similar", {"choices": ["yes", "no"]}) == []
    place.output("jobs", "apply", write_job(pool, MENDED), "--inherit", digest)
    apply(pool, MENDED)
    assert gist(pool, FIRST) == (True, FIRST)

    assert_one_sentence(place.call("jobs", "try", "jobs.toml"), "nothing to try")
    before = pool.get("/v1/export")["cases"], pool.get("/v1/definitions")
    [trial] = place.json("jobs", "try", write_job(pool, MOVED), "--model", "good")
    assert (trial["old"]["accuracy"], trial["difference"]) == pytest.approx((1, -size / len(ROWS)))
    assert trial["interval"][0] < trial["difference"] < trial["interval"][1] < 0
    assert trial["new"]["tokens"] > trial["old"]["tokens"]
    changes = [(one["old"], one["new"], one["effect"]) for one in trial["changes"]]
    assert (trial["verdict"], changes) == ("worse", [(FIRST, SECOND, "broken")] * size)
    assert "It is worse" in place.output(
        "jobs", "try", "jobs.toml", "--model", "weak", "--cases", "20"
    )
    assert pool.http.post("/v1/jobs/triage/try", json={"model": "x"}).status_code == 422
    assert (pool.get("/v1/export")["cases"], pool.get("/v1/definitions")) == before


def test_cases_outlive_a_field_that_is_added_or_removed(new_pool, own_model):
    def job(**fields):
        schema = {"properties": fields, "required": list(fields), "additionalProperties": False}
        return {"instruction": "Read it.", "schema": schema | {"type": "object"}}

    def read(request):
        known = {"topic": follows_the_rule(request)["answer"], "urgent": False, "mood": "calm"}
        return {
            "answer": {
                name: known[name] for name in known if f'"{name}"' in json.dumps(request.schema)
            }
        }

    own_model.script = read
    pool, topic = new_pool(agents=3), {"enum": list(TOPICS)}
    apply(pool, job(topic=topic, urgent={"type": "boolean"}))
    rows = [r | {"reference": {"topic": r["reference"], "urgent": False}} for r in ROWS]
    pool.post("/v1/cases", {"cases": [row | {"job": "triage"} for row in rows]})
    apply(pool, job(topic=topic))
    recalled, answer = gist(pool, FIRST)
    assert (recalled, json.loads(answer)) == (True, {"topic": FIRST})
    apply(pool, job(topic=topic, mood={"enum": ["calm", "angry"]}))
    result = pool.solve(PROBES[FIRST], job="triage")
    assert json.loads(result["answer"]) == {"topic": FIRST, "mood": "calm"}
    assert result["field_confidence"]["topic"] > 0.9
    assert (result["needs_review"], doubts(pool)[1]) == (True, 0)
    apply(pool, job(topic={"enum": list(TOPICS)[1:]}))
    assert {doubt for _, doubt in doubts(pool)[0]} == {"retired"}
