from tests.support.learned import cases
from tests.support.pools import until
from tests.support.scripts import COLOURS, Gate, agreeable, filled


def answering(model):
    return [request for request in model.requests if request.fields <= {"answer"}]


def test_corrected_case_is_shown_just_as_a_task_and_its_answer_are(pool, model):
    pool.learn("The colour of grass?", reference="green", niche="turns", **COLOURS)
    pool.solve("The colour of leaves?", niche="turns", **COLOURS)
    turns = [(message["role"], message["content"]) for message in answering(model)[-1].messages]
    assert turns[1:] == [
        ("user", "The colour of grass?"),
        ("assistant", '{"answer": "green"}'),
        ("user", "The colour of leaves?"),
    ]


def test_schema_alone_earns_no_reward_so_no_guess_is_learned(pool, model):
    model.script = lambda request: filled(request.schema, "a guess")
    schema = {"type": "object", "properties": {"name": {"type": "string"}}}
    assert pool.learn("Who?", schema=schema, niche="guess")["reward"] is None
    assert cases(pool, "guess") == set()


def test_added_lesson_reaches_every_prompt_until_it_is_deleted(pool, model):
    added = pool.place.json("lessons", "add", "Mind the gap.", "--niche", "added")
    assert "the operator" in pool.place.output("lessons", "search", "GAP mind")
    pool.solve("Hello?", niche="added", structure="voting")
    assert ["Mind the gap." in request.text for request in model.requests] == [True] * 3
    assert pool.place.json("lessons", "delete", added["id"]) == [added["id"]]
    pool.solve("Hello?", niche="added", structure="voting")
    assert not any("Mind the gap." in request.text for request in model.requests[3:])


def commented(pool, niche):
    """Gives a task that was corrected with a comment, and its lessons by kind."""
    task_id = pool.solve("A secret colour?", niche=niche, **COLOURS)["id"]
    pool.tell(task_id, reference="blue", comment="Secrets are blue.")
    pool.settle()
    return task_id, {one["kind"]: one for one in pool.get("/v1/lessons", niche=niche)}


def delete(pool, lesson):
    return pool.http.delete(f"/v1/lessons/{lesson['id']}").raise_for_status().json()


def test_deleted_case_takes_its_lessons_out_of_memory_and_its_readers_to_review(pool):
    _, lessons = commented(pool, "deleted")
    reader = pool.solve("Another secret colour?", niche="deleted", **COLOURS)["id"]
    ids = [lessons[kind]["id"] for kind in ("correction", "principle")]
    assert (delete(pool, lessons["correction"]), cases(pool, "deleted")) == (ids, set())
    assert ids[0] in pool.result(reader)["review_reason"]
    assert [t["result"]["id"] for t in pool.get("/v1/search", lesson=ids[0])["tasks"]] == [reader]


def test_deleted_comment_leaves_its_verdict_and_its_answers_are_distrusted_and_listed(pool, model):
    job = {"niche": "unsaid", "structure": "voting", **COLOURS}
    task_id, lessons = commented(pool, "unsaid")
    lesson = lessons["principle"]
    assert f"a comment on task {task_id}, by admin" in pool.place.output(
        "lessons", "show", lesson["id"]
    )
    ended = pool.solve("A hidden colour?", **job)["id"]
    graded = pool.learn("A buried colour?", reference="red", **job)["id"]
    model.script = gate = Gate()
    running = pool.submit("A covert colour?", **job)
    until(lambda: gate.held)
    assert delete(pool, lesson) == [lesson["id"]]
    gate.open()

    for result in map(pool.result, (ended, running)):
        assert result["needs_review"] and lesson["id"] in result["review_reason"]
    for result in (pool.result(graded), pool.solve("A later colour?", **job)):
        assert "review_reason" not in result
    details = pool.get(f"/v1/tasks/{task_id}/details")
    assert (details["label"], details["feedback"][0]["state"]) == ("blue", "stands")
    listed = pool.place.json("lessons", "answers", lesson["id"])
    assert [one["result"]["id"] for one in listed] == [running, graded, ended]
    assert pool.http.get("/v1/search?lesson=pnone").status_code == 404


def test_harmful_lesson_is_dropped(pool, model):
    model.script = lambda r: agreeable(r, "0" if "Say zero." in r.text else "4")
    task = {"reference": "4", "niche": "harm", "structure": "voting"}
    task_id = pool.learn("2 + 2?", **task)["id"]
    for _ in range(11):
        pool.learn("2 + 2?", **task)
    pool.tell(task_id, reward=1, comment="Say zero.")
    pool.settle()
    rewards = [pool.learn(f"{n} + {4 - n}?", **task)["reward"] for n in range(8)]
    assert (rewards[0], rewards[-1]) == (0, 1)
    assert pool.get("/v1/lessons", search="zero") == []


def test_oldest_case_is_still_shown_when_many_more_than_the_capacity_have_come(learner, model):
    pool = learner(memory={"capacity": 2}, recall=False, codream={"enabled": False})
    pool.learn("sapphire", reference="blue", niche="full", **COLOURS)
    for number in range(8):
        pool.learn(f"poppy {number}", reference="red", niche="full", **COLOURS)
    assert len(cases(pool, "full")) == 9
    model.requests.clear()
    pool.solve("another sapphire", niche="full", **COLOURS)
    assert ['{"answer": "blue"}' in request.text for request in model.requests] == [True] * 3
