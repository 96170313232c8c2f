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


@pytest.mark.slow
def test_bank_steers_an_anchor_that_always_picks_what_is_listed_first(pool, model):
    model.script = lambda r: agreeable(r, "4" if "solved parts" in r.last_user else "0")
    results = [pool.learn(f"Puzzle {n}?", reference="4", niche="lead") for n in range(14)]
    assert results[0]["structure"] == "voting"
    assert [result["structure"] for result in results[-5:]].count("decompose") >= 4
    choosing = [request for request in model.requests if "structure" in request.fields]
    assert "Noted." in choosing[-1].last_user  # the anchor reads earlier reflections
