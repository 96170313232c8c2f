"""The paper preset's dream. `test_lesson_trials.py` has the default's."""

import pytest

from tests.support.pools import until
from tests.support.scripts import COLOURS, Gate


@pytest.fixture
def pool(learner):
    return learner(preset="paper")


def principles(pool, niche):
    return [one for one in pool.get("/v1/lessons", niche=niche) if one["kind"] == "principle"]


async def test_dream_has_five_phases_and_its_words_cross_the_mesh(pool, model):
    async with pool.connect(pool.secret("gateway", "observer-seed")) as observer:
        mesh = await observer.subscribe("mesh.>")
        await observer.flush()
        await observer.flush()  # the first one's ping can overtake what was sent before it
        team = pool.learn("The sky?", reference="blue", niche="dream", **COLOURS)["team"]
        await observer.flush()
        subjects = {(await mesh.next_msg()).subject for _ in range(mesh.pending_msgs)}
    dreamt = [request for request in model.requests if "This task is over" in request.last_user]
    phases = dict.fromkeys(next(iter(request.schema["properties"])) for request in dreamt)
    assert list(phases) == ["reflection", "differences", "principle", "attack", "lesson"]
    assert subjects == {f"mesh.{a}.{b}" for a in team for b in team if a != b}
    [lesson] = principles(pool, "dream")
    assert (lesson["text"], lesson["trial"]) == ("Noted.", None)


def test_answer_does_not_wait_for_a_dream(pool, model):
    model.script = gate = Gate(holds=lambda request: "This task is over" in request.last_user)
    pool.post("/v1/tasks", {"prompt": "Snow?", "reference": "blue", **COLOURS}, unhurried=True)
    until(lambda: gate.held)
    assert pool.solve("Blood?", reference="red", **COLOURS)["reward"] == 1
    gate.open()
