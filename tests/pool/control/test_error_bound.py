"""A job's `max_error` and its report, through the pool."""

from tests.support.format3.story import TICKETS, TOPICS
from tests.support.pools import assert_one_sentence, until

PROBE = "Their lamp was charged twice"


def test_trust_is_earned_by_grades_and_follows_them(new_pool):
    pool = new_pool(agents=3)

    def define(max_error):
        job = {"instruction": "Route this message.", "choices": list(TOPICS), "niche": "support"}
        pool.http.put("/v1/jobs/triage", json=job | {"max_error": max_error}).raise_for_status()

    def ask(**fields):
        return pool.solve(PROBE, job="triage", **fields)

    def report(**period):
        return pool.get("/v1/jobs/triage/report", **period)

    def waiting():
        return {one["result"]["id"] for one in pool.get("/v1/review", limit=100)["tasks"]}

    define(0.2)
    assert (report()["answers"], report()["bound"]["audits_needed"]) == (0, 21)
    pool.post("/v1/cases", {"cases": TICKETS})
    first = ask()
    assert first["confidence"] > 0.9
    assert first["needs_review"]
    assert "about 21 more audits" in first["review_reason"]
    assert first["id"] in waiting()
    unproven = pool.snapshot()

    for _ in range(40):
        ask(reference="billing", tags=["proof"])
    until(lambda: not ask()["needs_review"])
    before, trusted = report(), [ask() for _ in range(6)]
    assert not any(one["needs_review"] or "review_reason" in one for one in trusted)
    assert waiting().isdisjoint(one["id"] for one in trusted if not one["audit"])
    assert before["trusted"] + 6 == report()["trusted"] == pool.get("/v1/jobs")[0]["trusted"]
    assert before["trusted_errors"]["wrong"] == 0 < before["trusted_errors"]["high"]

    define(0.02)
    assert ask()["needs_review"]
    define(0.2)
    pool.stop("memory")
    pool.start("memory")
    assert not ask()["needs_review"]

    counted = report()["trusted"]
    for one in trusted:
        pool.tell(one["id"], reward=0)
    until(lambda: report()["bound"]["withdrawn"])
    assert "can no longer" in ask()["review_reason"]
    assert report()["trusted"] == counted
    for one in trusted:
        pool.undo_last_feedback(one["id"])
    assert report()["bound"]["threshold"]

    proven = pool.roll_back(unproven)
    assert report()["bound"]["threshold"] is None
    assert ask()["needs_review"]
    pool.roll_back(proven)
    assert report()["bound"]["threshold"]

    pool.solve("Which cable fits my TV?", job="triage")
    now = report()
    [(model, part)] = now["models"].items()
    assert part["tasks"] == now["answers"] - now["from_memory"] > 0
    assert part["prompt"] + part["completion"] == now["tokens"]
    assert report(until="2001-01-01")["answers"] == 0
    assert pool.place.json("jobs", "report", "triage", "--since", "2001-01-01") == now
    assert f"Trusted: {now['trusted']} (" in pool.place.output("jobs", "report", "triage")
    assert_one_sentence(pool.place.call("jobs", "report", "triage", "--since", "soon"), "since")
    assert_one_sentence(pool.place.call("jobs", "report", "triag"), "'triag'")
    metrics = pool.http.get("/metrics").text
    assert f'evomesh_job_tasks{{job_name="triage",kind="trusted"}} {now["trusted"]}' in metrics
    assert f'evomesh_job_model_tasks{{job_name="triage",model="{model}"}}' in metrics

    pool.post("/v1/forget", {"tags": ["proof"]})
    assert report()["bound"]["threshold"] is None
    assert ask()["needs_review"]
