"""A job's check, and what tasks with tools teach, on a job that writes SQL."""

import json
import sqlite3
import threading
from contextlib import closing

import pytest

from evomesh.structures.registry import fixed_teams
from tests.support.local_pool import LocalPool
from tests.support.scripted_model import Raw, tool_call
from tests.support.scripts import agreeable, calling
from tests.support.tool_server import HttpToolServer
from tests.support.web_server import WebServer

GOOD, BAD = "SELECT name FROM city", "SELECT nom FROM city"
SQL = {"instruction": "Write one SQL query.", "check": "runs"}
TOWNS = "CREATE TABLE city(name); INSERT INTO city VALUES ('Zanzibar')"


def rows_of(query):
    with closing(sqlite3.connect(":memory:")) as database:
        return database.executescript(TOWNS).execute(query).fetchall()


def runs(request):
    answer = request.body["answer"]
    if "broken" in request.body["prompt"]:
        return Raw(500)
    if answer in ("open", "shut"):
        return Raw(200, {"reward": 0.6 if answer == "shut" else 0.59, "detail": "It is a holiday."})
    if answer == "SELECT 0":
        return Raw(200, {"reward": 0, "detail": "It misses ZANZIBAR."})
    try:
        return Raw(200, {"reward": 1, "value": rows_of(answer)})
    except sqlite3.Error as error:
        return Raw(200, {"reward": 0, "detail": str(error)})


@pytest.fixture(scope="module")
def servers(tmp_path_factory, shared_model):
    with HttpToolServer(query=rows_of) as shop, WebServer(runs) as check:
        tools = {"db": {"url": shop.url, "niches": ["atlas", "till"], "allow": ["refund"]}}
        settings = {"graders": {"runs": {"url": check.url}}, "tools": tools, "agents": 6}
        quiet = {"lifecycle": {"every": 0}, "meta": {"every": 0}, "codream": {"enabled": False}}
        with LocalPool(tmp_path_factory.mktemp("sql"), shared_model, **settings, **quiet) as pool:
            for name in ("sql", "atlas", "till"):
                pool.http.put(f"/v1/jobs/{name}", json=SQL | {"niche": name}).raise_for_status()
            yield pool, check, shop


@pytest.fixture
def pool(servers, model):
    yield servers[0]
    servers[0].settle()


def mending(request):
    return GOOD if "no such column: nom" in request.text else BAD


def test_failure_passes_the_task_on_with_the_reason_and_other_cases(pool, servers, model):
    cases = [{"prompt": f"Town {n}?", "reference": f"SELECT {n}", "job": "sql"} for n in range(12)]
    pool.post("/v1/cases", {"cases": cases})
    model.script = mending
    result = pool.learn("Which cities are there?", job="sql", reference=GOOD)
    assert (result["answer"], result["reward"], result.get("review_reason")) == (GOOD, 1, None)
    assert sum(one["calls"] for one in result["usage"].values()) == len(model.requests)
    first, last = (
        {one["content"] for one in request.messages if one["role"] == "assistant"}
        for request in (model.requests[0], model.requests[-1])
    )
    assert last and first.isdisjoint(last)
    assert BAD not in model.requests[-1].text
    earned = [pool.agents()[member]["competence"]["sql"] for member in result["team"]]
    assert earned[0] < earned[-1]
    assert {tuple(request.body["references"]) for request in servers[1].requests} == {()}


@pytest.mark.parametrize("structure", [None, "debate"])
def test_answer_that_still_fails_is_returned_and_never_trusted(pool, model, structure):
    model.script = lambda _: BAD
    result = pool.solve("Name them.", job="sql", reference=BAD, structure=structure)
    assert (result["answer"], result["needs_review"], result["confidence"]) == (BAD, True, None)
    assert result["review_reason"] == "Its answer fails its check. no such column: nom"
    assert structure in (None, result["structure"])
    assert max(request.text.count("fails a check") for request in model.requests) == 2


def test_failed_answer_is_kept_if_the_next_member_gives_none(pool, model):
    model.script = lambda request: Raw(401) if "fails a check" in request.text else BAD
    result = pool.solve("List them.", job="sql")
    assert (result["status"], result["answer"], result["needs_review"]) == ("done", BAD, True)


def test_broken_check_loses_no_answer_and_gives_no_trust(pool, model):
    model.script = lambda _: GOOD
    result = pool.solve("Is it broken?", **SQL)
    assert (result["answer"], result["needs_review"]) == (GOOD, True)
    assert "could not be checked" in result["review_reason"] and "500" in result["review_reason"]


@pytest.mark.parametrize(
    ("replies", "winners"),
    [
        (["SELECT 7", GOOD, "SELECT c.name FROM city c"], slice(1, 3)),
        ([BAD, BAD, GOOD], slice(2, 3)),
    ],
)
def test_equal_values_agree_and_a_failing_majority_loses(pool, model, replies, winners):
    left = list(replies)
    model.script = lambda _: left.pop()
    assert pool.solve("Vote.", job="sql", structure="voting")["answer"] in replies[winners]
    assert len(model.requests) == 3


def test_task_that_has_changed_something_is_not_passed_on(pool, servers, model):
    model.script = calling("refund", reason="late")
    result = pool.solve("Refund me.", job="till")
    assert "fails its check" in result["review_reason"]
    assert not any("fails a check" in request.text for request in model.requests)
    assert servers[2].calls.count(("refund", "late")) == 1


def test_check_must_be_ones_own(pool):
    for name in ("exact", "rnus"):
        refusals = (
            pool.http.put("/v1/jobs/other", json=SQL | {"check": name}),
            pool.http.post("/v1/tasks", json={"prompt": "?", "check": name}),
        )
        assert all(one.is_client_error and "you have runs" in one.text for one in refusals)


def test_memorys_answer_is_checked_too_and_a_new_check_keeps_the_cases(
    new_pool, servers, own_model
):
    pool = new_pool(
        graders={"runs": {"url": servers[1].url}}, paths={"recall_only": True}, agents=3
    )
    job = {"choices": ["open", "shut"]}
    pool.http.put("/v1/jobs/hours", json=job)
    days = {"Monday morning": "open", "Sunday night": "shut"}
    cases = [{"prompt": day, "reference": state, "job": "hours"} for day, state in days.items()]
    pool.post("/v1/cases", {"cases": cases})
    pool.http.put("/v1/jobs/hours", json=job | {"check": "runs"})
    own_model.script = lambda r: {"answer": "shut"} if "holiday" in r.text else agreeable(r)
    passed, failed = (pool.solve(day, job="hours") for day in reversed(days))
    assert (passed["path"], passed["answer"], passed["job_version"]) == ("recall", "shut", 2)
    assert failed["answer"] == "shut" and failed["path"] != "recall"


def test_paper_preset_keeps_its_teams_and_a_slow_check_loses_no_answer(new_pool, own_model):
    def slow(request):
        return released.wait(60) and Raw(500) if "slow" in request.body["prompt"] else runs(request)

    own_model.script = lambda request: agreeable(request) if request.schema else mending(request)
    released = threading.Event()
    with WebServer(slow) as check:
        pool = new_pool(preset="paper", graders={"runs": {"url": check.url}}, grader_seconds=3)
        mended, late = pool.solve("Which cities?", **SQL), pool.solve("Is it slow?", **SQL)
        released.set()
    assert (mended["answer"], len(mended["team"])) == (GOOD, 3)
    assert mended["structure"] in fixed_teams()
    assert late["answer"] == BAD and "took more than 3 s" in late["review_reason"]


def test_forget_erases_a_checks_words_that_quote_the_task(pool, model):
    case = {"id": "quill", "prompt": "Where is Ms Quillon?", "reference": "SELECT quillon"}
    pool.post("/v1/cases", {"cases": [case | SQL | {"niche": "people"}]})
    model.script = lambda _: "SELECT quillon"
    result = pool.solve("Where is she?", niche="people", **SQL)
    assert "quillon" in result["review_reason"]
    pool.post("/v1/forget", {"ids": ["quill"]})
    assert "quillon" not in json.dumps(pool.result(result["id"]))
    assert pool.files_with("quillon") == []


def test_task_with_a_tool_teaches_all_but_its_results(pool, model):
    def solve(prompt, answer, **fields):
        def script(request):
            if not request.tool_results:
                return tool_call("query", sql=f"{GOOD} -- {prompt}")
            return answer if request.tool_results[1:] else tool_call("query", sql="SELECT 'later'")

        model.script = script
        return pool.learn(prompt, job="atlas", **fields)

    def next_prompts(**fields):
        model.requests.clear()
        model.script = lambda _: GOOD
        assert pool.solve("Which cities do we know?", job="atlas", **fields)["path"] != "recall"
        return "\n".join(request.text for request in model.requests)

    right, wrong = solve("Which city is first?", "SELECT 'Zanzibar'"), solve("Which city?", BAD)
    quoting = solve("Which city is last?", "SELECT 0", user="ann")
    secret = solve("Which city is secret?", BAD, context="A record.", reference=GOOD)
    assert quoting["review_reason"] == "Its answer fails its check."
    pool.tell(right["id"], reward=1)
    pool.tell(wrong["id"], reference=f"{GOOD} LIMIT 9", comment="Columns have English names.")
    pool.tell(quoting["id"], reward=0)
    pool.settle()
    shown = next_prompts(user="ann")
    call = json.dumps([{"name": "query", "arguments": {"sql": f"{GOOD} -- Which city is first?"}}])
    assert f"led to a right answer: {call}" in shown
    for words in ("LIMIT 9", "English names", "no such column: nom", "Which city is last?"):
        assert words in shown
    assert secret["status"] == "done"
    assert not any(words in shown.lower() for words in ("zanzibar", "'later'", "secret"))
    assert "Which city is last?" not in next_prompts()
    pool.post("/v1/forget", {"ids": [right["id"]]})
    assert "is first?" not in next_prompts()
