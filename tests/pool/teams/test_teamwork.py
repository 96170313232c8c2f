import pytest

from tests.support.scripted_model import completion, error
from tests.support.scripts import Gate, agreeable


def letters(trace):
    return {(entry["agent"], entry["to"]) for entry in trace if entry["kind"] == "message"}


def remarks(trace):
    return " ".join(entry["text"] for entry in trace if entry["kind"] == "remark")


def competence(pool, niche):
    pool.settle()
    return {name: agent["competence"].get(niche) for name, agent in pool.agents().items()}


def test_votes_count_by_value_and_each_voter_gets_its_own_credit(trio, model):
    votes = {"a01": "Answer: $29.00", "a02": "It is 29.", "a03": "Answer: 30"}
    model.script = lambda request: votes[request.model]
    result = trio.solve("The price?", reference="29", niche="prices")
    anchor, *others = result["team"]
    assert result["reward"] == 1
    assert letters(trio.trace(result["id"])) == {(other, anchor) for other in others}
    assert competence(trio, "prices") == pytest.approx({"a01": 0.65, "a02": 0.65, "a03": 0.35})


def test_anchor_settles_a_three_way_split(trio, model):
    model.script = lambda r: {"best": 3} if "best" in r.fields else f"Answer: {r.model[-1]}"
    result = trio.solve("A number?", grader="math")
    assert result["answer"] == result["team"][2][-1]


def test_debaters_revise_and_stop_once_they_agree(trio, model):
    model.script = lambda r: "Answer: 7" if "Answer: 3" in r.text else f"Answer: {r.model[-1]}"
    result = trio.solve("A number?", grader="math", structure="debate")
    assert result["answer"] == "7"
    assert len(model.requests) == 6
    assert len(letters(trio.trace(result["id"]))) == 6


def test_drafter_revises_until_the_critics_accept(trio, model):
    def script(request):
        if "critique" in request.fields:
            return {"critique": "Off by one.", "accept": "Answer: 5" in request.text}
        return "Answer: 5" if "Off by one." in request.text else "Answer: 4"

    model.script = script
    result = trio.solve("2 + 3?", reference="5", structure="generator-critic")
    assert result["reward"] == 1
    assert "critics accept" in remarks(trio.trace(result["id"]))


def test_silent_critics_end_at_the_cap_and_the_trace_says_why(trio, model):
    model.script = lambda request: "" if "critique" in request.fields else "Answer: 4"
    result = trio.solve("2 + 2?", reference="4", structure="generator-critic")
    assert result["reward"] == 1
    assert "cap on rounds (2)" in remarks(trio.trace(result["id"]))
    assert "empty reply" in remarks(trio.trace(result["id"]))


def test_anchor_joins_the_parts_that_the_members_solved(trio, model):
    def script(request):
        if "parts" in request.fields:
            return agreeable(request)
        if "only this part" in request.last_user:
            return f"Solved by {request.model}."
        return f"Answer: {request.last_user.count('Solved by')}"

    model.script = script
    assert trio.solve("How many parts?", reference="3", structure="decompose")["reward"] == 1


def test_result_counts_the_tokens_of_every_call_and_the_judge(trio, model):
    def script(request):
        verdict = '{"reason": "Same city.", "verdict": "correct"}'
        return completion("Paris" if not request.fields else verdict, usage=(10, 5))

    model.script = script
    result = trio.solve("The capital of France?", reference="Paris", grader="judge")
    assert result["reward"] == 1
    assert result["tokens"] == {"prompt": 40, "completion": 20}


@pytest.mark.parametrize("structure", ["voting", "debate", "generator-critic", "decompose"])
def test_working_models_answer_for_one_that_is_down_and_nobody_is_blamed(trio, model, structure):
    model.script = lambda r: agreeable(r) if r.model == "a03" else error(401, "Bad key.")
    result = trio.solve("2 + 2?", reference="4", structure=structure, niche=f"down {structure}")
    assert result["reward"] == 1
    assert competence(trio, f"down {structure}") == {"a01": None, "a02": None, "a03": 0.65}


def test_error_names_the_limit_when_reasoning_uses_it_up(trio, model):
    model.script = lambda _: completion(None, "length", usage=(10, 50))
    result = trio.solve("Think hard.", max_tokens=50)
    assert (result["status"], result["failure"]) == ("failed", "no_answer")
    assert "max_tokens" in result["error"]
    assert result["tokens"]["completion"] == 150


def test_team_answers_with_what_it_has_when_time_is_up(new_pool, own_model):
    pool = new_pool(learning=False, task_seconds=3)
    pool.solve("Hello?")  # the first calls are slow, and must not use up the three seconds
    first = iter([True])
    own_model.script = gate = Gate(holds=lambda _: next(first, False))
    result = pool.solve("2 + 2?", reference="4")
    gate.open()
    assert result["reward"] == 1
    assert "Its time ran out" in remarks(pool.trace(result["id"]))
