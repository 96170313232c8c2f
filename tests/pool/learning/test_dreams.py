from tests.support.pools import until
from tests.support.scripts import COLOURS, Gate, agreeable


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
    assert (lesson["text"], lesson["case"]["answer"]) == ("Noted.", "blue")


def test_agent_that_was_right_does_not_get_its_own_lesson_back(pool, model):
    model.script = gate = Gate()
    task = {"prompt": "The sea?", "reference": "blue", "niche": "one way", **COLOURS}
    task_id = pool.post("/v1/tasks", task, unhurried=True)["id"]
    strong = pool.team_of(task_id)[2]
    gate.open(
        lambda r: (
            {"answer": "blue"} if (r.model, r.fields) == (strong, {"answer"}) else agreeable(r)
        )
    )
    assert pool.result(task_id)["reward"] == 0
    pool.settle()
    [lesson] = principles(pool, "one way")
    assert strong in lesson["source"]["agents"]
    assert set(lesson["holders"]) == set(pool.agents()) - {strong}


def test_answer_does_not_wait_for_a_dream(pool, model):
    model.script = gate = Gate(holds=lambda request: "This task is over" in request.last_user)
    pool.post("/v1/tasks", {"prompt": "Snow?", "reference": "blue", **COLOURS}, unhurried=True)
    until(lambda: gate.held)
    assert pool.solve("Blood?", reference="red", **COLOURS)["reward"] == 1
    gate.open()


def test_under_load_dreams_keep_to_their_share_and_every_case_is_passed_on(pool, model):
    before = pool.get("/v1/learning")["tokens"]
    things = ["a frog", "the lawn", "an emerald", "a cucumber", "moss", "envy", "a dollar", "Hulk"]
    model.script = gate = Gate()
    ids = [pool.submit(thing, reference="green", niche="load", **COLOURS) for thing in things]
    for one in ids:  # before any grade, or timing would pick these teams and so all later ones
        pool.team_of(one)
    gate.open()
    answers = sum(sum(pool.result(one)["tokens"].values()) for one in ids)
    pool.settle()
    assert (
        pool.get("/v1/learning")["tokens"] - before < 2 * answers
    )  # a dream for each costs 7 times
    assert {lesson["case"]["prompt"] for lesson in pool.get("/v1/lessons", niche="load")} == {
        *things
    }
