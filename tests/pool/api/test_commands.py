import json

from tests.support.pools import assert_one_sentence, until
from tests.support.scripts import Gate


def lines_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def test_result_is_written_as_soon_as_those_before_it_are(pool, model):
    model.script = gate = Gate(holds=lambda request: "slow" in request.last_user)
    tasks = [{"id": f"order-{name}", "prompt": name} for name in ("quick", "slow", "last")]
    target = pool.place.folder / "ordered.jsonl"
    with pool.place.start("run", pool.place.write_tasks(tasks), "--out", target, "--json") as run:
        until(lambda: lines_of(target) and pool.http.get("/v1/tasks/order-last").is_success)
        assert pool.result("order-last")["status"] == "done"
        assert [result["id"] for result in lines_of(target)] == ["order-quick"]
        gate.open()
        summary = json.loads(run.communicate()[0])
    assert [result["id"] for result in lines_of(target)] == [task["id"] for task in tasks]
    assert summary["tokens"]["prompt"] == sum(r["tokens"]["prompt"] for r in lines_of(target))


def test_second_file_with_the_same_ids_gets_its_own_answers(pool, model):
    model.script = lambda request: request.last_user.upper()
    for prompt in ("one", "two"):
        file = pool.place.write_tasks([{"id": "row-1", "prompt": prompt}])
        done = pool.place.call("run", file)
        result = json.loads(done.stdout)
        assert (result["answer"], result["input_id"]) == (prompt.upper(), "row-1")
        assert (f"row-1 is now {result['id']}." in done.stderr) == (prompt == "two")
    rows = [{"id": result["id"], "prompt": prompt, "reward": 1} for prompt in ("one", "two")]
    told = pool.place.json("feedback", "--file", pool.place.write_tasks(rows), "--skip-bad")
    assert (told["sent"], list(told["bad"])) == (1, ["1"])
    assert (pool.result("row-1")["reward"], pool.result(result["id"])["reward"]) == (None, 1)


def test_models_text_is_printed_as_text(pool, model):
    model.script = lambda _: "[bold]hi[/oops] \x1b[2J"
    assert pool.place.output("ask", "Hi") == "[bold]hi[/oops] \\x1b[2J\n"


def test_topology_prints_what_the_api_gives(pool):
    anchor, complement, _ = pool.solve("Hi")["team"]
    pool.settle()
    assert pool.place.json("topology") == pool.get("/v1/topology")
    lines = pool.place.output("topology").splitlines()
    assert any(line.startswith(f"{complement} →") and anchor in line for line in lines)


def test_mistakes_on_a_running_pool_get_one_sentence(pool):
    assert_one_sentence(pool.place.call("up"), "already running")
    assert_one_sentence(pool.place.call("key", "a99"), "a99")
    assert_one_sentence(pool.place.call("isolate", "a99"), "a99")
    assert_one_sentence(pool.place.call("show", ".."), "No task")
