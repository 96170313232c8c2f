"""The queue, the search, a task's details, undoing feedback and the jobs' figures, over HTTP."""

import pytest

from tests.support.local_pool import LocalPool
from tests.support.pools import until
from tests.support.stored_tasks import store_copies
from tests.support.tenants import as_tenant
from tests.support.tickets import EXAMPLES, ORDERS, ROUTING

SETTINGS = """
meta = {{evaluate = false, every = 0}}
lifecycle = {{every = 0}}
review = {{audit_share = 0}}
[[models]]
name = "m"
model = "m"
base_url = "{url}"
agents = 3
price = {{input = 1, output = 2}}
"""


@pytest.fixture(scope="module")
def whole_pool(server, tmp_path_factory):
    folder = tmp_path_factory.mktemp("review")
    with LocalPool(folder, server, SETTINGS.format(url=server.url)) as running:
        yield running


@pytest.fixture
def pool(whole_pool, request):
    """Each test has a tenant of its own."""
    return as_tenant(whole_pool, request.node.name[5:45], "admin")


def queued(pool, **filters):
    return [task["id"] for task in pool.get("/v1/review", **filters)["tasks"]]


def found(pool, **filters):
    return [task["result"]["id"] for task in pool.get("/v1/search", **filters)["tasks"]]


def scored(pool, task_id):
    def details():
        task = pool.get(f"/v1/tasks/{task_id}/details")
        return all(piece["state"] != "pending" for piece in task["feedback"]) and task

    return until(details)


def undo(pool, task_id, piece):
    path = f"/v1/tasks/{task_id}/feedback/{piece['number']}"
    return pool.http.delete(path).raise_for_status().json()


def test_answer_leaves_the_queue_with_its_feedback_and_returns_when_that_is_undone(pool):
    pool.solve("Where is my parcel?", id="a", **ROUTING)
    pool.solve("Graded already", id="b", reference="billing", **ROUTING)
    assert queued(pool) == ["a"]
    assert queued(pool, niche="other") == []
    assert queued(pool, skip=pool.get("/v1/tasks/a/details")["uid"]) == []
    pool.tell("a", reference="late_delivery")
    assert pool.get("/v1/review") == {"tasks": [], "waiting": {}}

    task = undo(pool, "a", scored(pool, "a")["feedback"][0])
    assert (task["label"], task["result"]["reward"]) == (None, None)
    assert queued(pool) == ["a"]
    assert [case["id"] for case in pool.get("/v1/cases")["cases"]] == ["b"]


def test_second_feedback_keeps_the_first_on_record_and_undoing_it_brings_that_back(pool):
    pool.solve("Three kettles for Ada", id="order", **ORDERS)
    pool.tell("order", reference={"count": 3}, comment="It says three.")
    corrected = scored(pool, "order")
    pool.tell("order", reward=1)
    second, first = scored(pool, "order")["feedback"]
    assert (second["state"], first["state"]) == ("stands", "replaced")
    assert (first["given_by"], first["comment"]) == (pool.get("/v1/me")["name"], "It says three.")

    task = undo(pool, "order", second)
    assert [piece["state"] for piece in task["feedback"]] == ["undone", "stands"]
    assert task["label"] == corrected["label"]
    assert task["result"] == corrected["result"] and task["result"]["reward"] == 0.75
    assert undo(pool, "order", second) == task


@pytest.mark.usefixtures("all_to_the_grader")
def test_feedback_that_is_undone_before_it_is_scored_never_counts(pool, whole_pool):
    pool.solve("Where is my parcel?", id="a", **ROUTING)
    whole_pool.stop("grader")
    try:
        pool.tell("a", reward=0)
        undo(pool, "a", pool.get("/v1/tasks/a/details")["feedback"][0])
    finally:
        whole_pool.start("grader")
    whole_pool.settle()
    assert pool.result("a")["reward"] is None and queued(pool) == ["a"]


def test_feedback_is_undone_only_through_its_own_task_and_tenant(pool, whole_pool):
    for caller, task_id in ((pool, "a"), (pool, "b"), (whole_pool, "a")):
        caller.solve("Hello", id=task_id, **ROUTING)
    pool.tell("a", reward=1)
    number = scored(pool, "a")["feedback"][0]["number"]
    assert pool.http.delete(f"/v1/tasks/b/feedback/{number}").status_code == 404
    assert whole_pool.http.delete(f"/v1/tasks/a/feedback/{number}").status_code == 404
    uid = pool.get("/v1/tasks/a/details")["uid"]
    assert whole_pool.http.get(f"/v1/tasks/{uid}/details").status_code == 404


def test_search_filters_by_id_words_niche_label_and_date_and_pages_to_the_end(pool, whole_pool):
    pool.solve("Wo ist die GRÖSSE 100%?", id="paged", **ROUTING)
    pool.solve("Three kettles", id="order", **ORDERS)
    pool.tell("paged", reference="refund_request")
    scored(pool, "paged")
    assert found(pool, text="grösse 100%") == found(pool, text="page") == ["paged"]
    assert found(pool, label="refund_request") == found(pool, label="billing") == ["paged"]
    assert found(pool, niche="orders") == ["order"]
    assert found(pool, text="_") == found(pool, status="failed") == []
    assert found(pool, until="2001-01-01") == []
    between = pool.get("/v1/tasks/order/details")["submitted"] - 0.001
    assert (found(pool, since=between), found(pool, until=between)) == (["order"], ["paged"])

    pool.solve("Again and again", id="copied", **ROUTING)
    store_copies(whole_pool, ["copied"], 120)
    ids, cursor = [], {}
    while cursor is not None:
        page = pool.get("/v1/search", text="again", **cursor)
        ids += [task["result"]["id"] for task in page["tasks"]]
        cursor = page["next"] and {"before": page["next"]}
    assert ids == ["copied", *(f"old-{n}" for n in range(120, 0, -1))]
    assert pool.http.get("/v1/search", params={"before": "x"}).status_code == 422


def test_corrections_alone_give_no_accuracy_but_show_what_is_confused(pool):
    for number in range(6):
        pool.solve(f"Parcel {number}", id=f"t{number}", structure="voting", **ROUTING)
    for task_id in ("t0", "t3"):
        pool.tell(task_id, reference="late_delivery")
        scored(pool, task_id)
    [job], progress = pool.get("/v1/jobs"), pool.get("/v1/progress")["all"]
    assert (job["accuracy"], progress["reward"], progress["graded"]) == (None, None, 2)
    assert job["confusions"] == [{"label": "late_delivery", "answer": "billing", "count": 2}]
    assert job["saved"]["cost"] == pytest.approx(-2 / 3 * job["cost"], rel=0.02)  # three calls each

    for task_id in ("t1", "t2", "t4", "t5"):
        pool.tell(task_id, reward=1)
        scored(pool, task_id)
    accuracy = pool.get("/v1/jobs")[0]["accuracy"]
    assert accuracy == pytest.approx({"share": 4 / 6, "low": 0.3, "high": 0.903, "sample": 6}, 1e-3)
    assert pool.get("/v1/progress")["all"]["reward"] == pytest.approx(4 / 6)


def test_memorys_own_answers_are_a_saving_and_count_for_the_cases_behind_them(pool):
    paid = pool.solve("Anybody there?", structure="voting", **ROUTING)
    pool.post("/v1/cases", {"cases": EXAMPLES})
    free = [pool.solve(example["prompt"], **ROUTING) for example in EXAMPLES[:5]]
    assert {result["path"] for result in free} == {"recall"}
    [job] = pool.get("/v1/jobs")
    assert (job["answers"], job["from_memory"], job["trusted"]) == (6, 5, 5)
    assert (job["cost"], job["saved"]["cost"]) == pytest.approx(
        (paid["cost"], paid["cost"]), rel=0.02
    )

    behind = pool.get(f"/v1/tasks/{free[0]['id']}/details")["cases"][0]
    assert (behind["prompt"], behind["label"]) == (EXAMPLES[0]["prompt"], "billing")
    lesson = pool.get(f"/v1/lessons/e{behind['uid']}")
    assert lesson["answers"] == sum(behind["id"] in result["cases"] for result in free)
