"""Two files both have a row 1."""

import pytest

from tests.support.pools import assert_one_sentence


@pytest.fixture
def second(pool):
    """Runs both files, and gives the id that the second one's row got."""
    for name in ("Ann", "Bo"):
        tasks = pool.place.write_tasks([{"id": 1, "prompt": f"{name} asks."}], f"{name}.jsonl")
        pool.place.output("run", tasks, "--choices", "red|green", "--out", f"{name}.csv")
    return pool.get("/v1/tasks", prefix="1-")[0]["id"]


@pytest.fixture
def pool(new_pool):
    return new_pool(agents=3, structure="voting")


def rewards(pool, second):
    return [pool.result(one)["reward"] for one in ("1", second)]


def test_id_that_two_rows_had_is_refused_until_one_task_is_named(pool, second):
    for command in (
        ["feedback", "1", "--reward", "0"],
        ["forget", "1"],
        ["show", "1"],
        ["retry", "1"],
    ):
        refusal = pool.place.call(*command)
        assert_one_sentence(refusal, "1 ('Ann asks.')", f"{second} ('Bo asks.')", "--exact")
    assert rewards(pool, second) == [None, None]

    pool.place.output("feedback", "1", "--exact", "--reward", "0")
    pool.place.output("feedback", second, "--reward", "1")
    assert rewards(pool, second) == [0, 1]

    assert pool.place.json("forget", "1", "--exact")["tasks"] == ["1"]
    assert_one_sentence(pool.place.call("forget", "1"), second)  # Bo is not passed over
    assert pool.result(second)["status"] == "done"


def test_file_of_feedback_names_a_shared_id_by_its_prompt_or_as_results(pool, second):
    def send(text):
        (pool.place.folder / "feedback.csv").write_text(text)
        return pool.place.call("feedback", "--file", "feedback.csv")

    refusal = send("id,reward\n1,1")
    assert refusal.returncode == 1
    assert second in refusal.stderr
    assert send("id,prompt,reward\n1,Bo asks.,1").returncode == 0
    assert rewards(pool, second) == [None, 1]
    assert send("input_id,id,reward\n1,1,0").returncode == 0
    assert rewards(pool, second) == [0, 1]


def test_examples_that_share_an_id_are_erased_one_at_a_time(pool):
    for name in ("Ann", "Bo"):
        pool.post("/v1/cases", {"cases": [{"id": "1", "prompt": name, "reference": "red"}]})
    bo, ann = (case["uid"] for case in pool.get("/v1/cases")["cases"])
    assert pool.http.post("/v1/forget", json={"ids": ["1"]}).status_code == 409
    for command in (["forget", "1"], ["cases", "delete", "1"], ["cases", "relabel", "1", "green"]):
        assert_one_sentence(pool.place.call(*command), ann, bo)
    assert pool.place.output("forget", ann).strip() == "Tasks forgotten: 1."
    assert [case["uid"] for case in pool.place.json("cases")] == [bo]
