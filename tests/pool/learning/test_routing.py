import json
import re

import pytest

from tests.support.scripts import agreeable


@pytest.mark.slow
def test_recall_takes_over_where_it_beats_the_model_and_spends_nothing(learner):
    pool = learner()
    topics = {"red": "My card was stolen", "green": "Where is my parcel", "blue": "The app crashes"}
    results = [
        pool.learn(f"{text} on day {day}", reference=colour, niche="recall", choices=list(topics))
        for day in range(14)
        for colour, text in topics.items()
    ]
    assert results[0]["confidence"] is None
    assert {r["path"] for r in results[:30]} <= {"team", "solo"}
    late = {(r["path"], r["reward"], sum(r["tokens"].values())) for r in results[-6:]}
    assert late == {("recall", 1, 0)}


def run(pool, tasks):
    printed = pool.place.output("run", pool.place.write_tasks(tasks), "--concurrency", 4)
    pool.settle()
    return [json.loads(line) for line in printed.splitlines()]


@pytest.mark.slow
def test_structure_that_alone_solves_a_job_takes_it_over(new_pool, model):
    model.script = lambda r: agreeable(r, "4" if "solved parts" in r.last_user else "0")
    pool = new_pool(agents=3, codream={"enabled": False}, meta={"evaluate": False})
    tasks = [{"prompt": f"Puzzle {n}?", "reference": "4", "niche": "lead"} for n in range(90)]
    ways = [result["structure"] for result in run(pool, tasks)]
    assert ways[0] == "voting"
    assert ways[-20:].count("decompose") >= 8  # a third of these are still trials


@pytest.mark.slow
def test_model_that_nothing_improves_ends_at_one_bare_call_but_hears_people(new_pool, model):
    model.script = lambda r: agreeable(r, "4")
    pool = new_pool(agents=6)
    sums = [
        {"prompt": f"Sum {n}?", "reference": 4 + (n % 4 == 0), "niche": "a"} for n in range(170)
    ]
    run(pool, sums)
    pool.post("/v1/lessons", {"text": "Mind the gap."})
    model.requests.clear()
    results = [pool.solve("Sum 0?", grader="math", niche="a") for _ in range(3)]
    results += [pool.solve(f"A new sum, {n}?", grader="math", niche="a") for n in range(17)]
    assert sum(result["path"] == "solo" for result in results) >= 13
    bare = min((r for r in model.requests if "A new sum" in r.last_user), key=lambda r: len(r.text))
    assert "Mind the gap." in bare.text
    assert "Noted." not in bare.text and "Sum " not in bare.text
    assert all("answer: 5" in r.text.lower() for r in model.requests if r.last_user == "Sum 0?")
    assert {s["operator"] for a in pool.agents().values() for s in a["lineage"]} == {"found"}


@pytest.mark.slow
def test_model_that_answers_alone_is_still_cut_when_it_turns_wrong(new_pool, model):
    wrong = set()

    def script(request):
        number = re.search(r"Echo (\d+)", request.last_user)
        return agreeable(request, number[1] if number and request.model not in wrong else "0")

    def echo(numbers):
        return run(pool, [{"prompt": f"Echo {n}", "reference": n, "niche": "a"} for n in numbers])

    model.script, entry = script, {"base_url": model.url, "agents": 3}
    prices = {"cheap": 1, "dear": 50, "dearer": 60}
    models = [
        entry | {"name": n, "model": n, "price": {"input": p, "output": p}}
        for n, p in prices.items()
    ]
    pool = new_pool(models=models, meta={"generate": "rules"})
    late = echo(range(1, 101))[-30:]
    assert sum((r["path"], *r["usage"]) == ("solo", "cheap") for r in late) >= 12
    wrong.add("cheap")
    echo(range(101, 141))
    isolated = [agent["model"] for agent in pool.agents().values() if agent["state"] == "isolated"]
    assert isolated == ["cheap"] * 3
    assert {result["reward"] for result in echo(range(141, 151))} == {1}
