"""A scripted model shows that methods are wired and chosen, and nothing of their quality."""

import re

import pytest

from evomesh.errors import UserError
from tests.support.scripts import agreeable


def coder(code):
    return lambda r: f"```python\n{code}\n```" if "Python" in r.text else agreeable(r, "0")


def no_sandbox(monkeypatch):
    async def refuse(*_):
        raise UserError("There is no sandbox.")

    monkeypatch.setattr("evomesh_grader.service.run", refuse)


def only(model, *methods):
    return [{"name": "m", "model": "m", "base_url": model.url, "agents": 3, "methods": methods}]


def test_program_answers_by_its_last_line_and_one_that_fails_leaves_a_plain_answer(
    new_pool, own_model, tmp_path
):
    pool = new_pool(models=only(own_model, "program"), learning=False)
    secret = tmp_path / "secret"
    secret.write_text("42")
    for code, fields, expected in (
        ("print('Let us see.')\nprint(6 * 7)", {"grader": "math"}, ("42", "program")),
        ("print('blue')", {"choices": ["red", "blue"]}, ("blue", "program")),
        ("print('green')", {"choices": ["red", "blue"]}, ("red", "direct")),
        ("6 * 7", {"grader": "math"}, ("0", "reason")),
        (f"print(open({str(secret)!r}).read())", {"grader": "math"}, ("0", "reason")),
    ):
        own_model.script = coder(code)
        result = pool.solve("Six sevens?", **fields)
        assert (result["answer"], result["method"]) == expected


@pytest.mark.parametrize("lacks", ["sandbox", "preset"])
def test_no_program_is_asked_for_without_a_sandbox_or_by_the_paper(
    new_pool, own_model, monkeypatch, lacks
):
    if lacks == "sandbox":
        no_sandbox(monkeypatch)
    preset = "paper" if lacks == "preset" else "default"
    pool = new_pool(models=only(own_model, "program"), preset=preset)
    assert pool.solve("Two twos?", reference="4")["method"] == "reason"
    assert not any("Python" in request.text for request in own_model.requests)


@pytest.mark.slow
def test_method_that_pays_takes_a_job_over_and_none_is_tried_where_it_does_not_suit(
    new_pool, own_model
):
    pool = new_pool(agents=6, codream={"enabled": False})
    assert {agent["method"] for agent in pool.agents().values()} == {"direct", "reason", "program"}
    pool.learn("Which colour?", choices=["red", "blue"], reference="red")
    assert all("answer" in request.fields for request in own_model.requests)

    own_model.script = coder("print(4)")
    results = [pool.learn(f"Sum {n}?", reference="4", niche="sums") for n in range(28)]
    results += [pool.solve(f"Sum {n}!", grader="math", niche="sums") for n in range(8)]
    solo = [(r["answer"], r["method"]) for r in results[-16:] if r["path"] == "solo"]
    assert len(solo) >= 3 and set(solo) == {("4", "program")}
    assert {agent["state"] for agent in pool.agents().values()} == {"active"}


def test_program_is_shown_one_case_and_told_the_rounding_which_is_never_forced(new_pool, own_model):
    own_model.script = coder("print(1 / 8)")
    pool = new_pool(models=only(own_model, "program"))
    job = {"grader": "math", "niche": "shares"}
    cases = [{"prompt": f"Share 10 among {n}", "reference": f"{10 / n:.2f}"} for n in range(3, 33)]
    pool.post("/v1/cases", {"cases": [job | case for case in cases]})
    pool.settle()
    assert pool.solve("Share 1 among 8, exactly", **job)["answer"] == "0.125"
    asked = own_model.requests[-1].text
    assert "rounded to 2 decimals" in asked and asked.count("Share 10") == 1


def test_job_that_was_taught_by_references_has_other_trials_only_once_feedback_comes(new_pool):
    pool = new_pool(agents=3, recall=False, feedback={"covers": "all"})
    job = {"choices": ["red", "blue"], "niche": "colours"}
    assert [pool.learn(f"Colour {n}?", reference="red", **job)["path"] for n in "ab"] == [
        "team"
    ] * 2
    live = [pool.solve(f"Shade {n}?", **job) for n in range(4)]
    assert {result["path"] for result in live} == {"solo"}

    pool.post(f"/v1/tasks/{live[0]['id']}/feedback", {"reference": "red"})
    pool.settle()
    assert pool.solve("Tint?", **job)["path"] == "team"


def test_loaded_examples_are_shared_out_in_a_team_and_bring_no_ungraded_trials(new_pool, own_model):
    pool = new_pool(agents=3)
    job = {"instruction": "Reply to the customer.", "niche": "replies"}
    cases = [
        job | {"prompt": f"Where is parcel {n}?", "reference": f"P{n} is due to come at noon"}
        for n in range(9)
    ]
    pool.post(
        "/v1/cases", {"cases": [case | {"reference": case["reference"] * 4} for case in cases]}
    )
    pool.settle()
    results = [pool.solve(f"And my box {n}?", **job) for n in range(6)]
    assert {result["path"] for result in results} == {"solo"}
    assert len(own_model.requests) == 6

    own_model.requests.clear()
    pool.solve("And my crate?", structure="voting", **job)
    shown = [n for request in own_model.requests for n in re.findall(r"parcel (\d)", request.text)]
    assert sorted(shown) == list("012345678")
