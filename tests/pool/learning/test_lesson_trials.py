"""Under the default preset, a lesson is dreamt from like mistakes and tried before it spreads."""

import pytest

from tests.support import parcels as notes
from tests.support.courier_world import LESSONS, SETTINGS, Courier, dreamt, parcel
from tests.support.pools import until
from tests.support.scripted_model import error
from tests.support.scripts import Gate, filled, models_toml

PASSED = {"verdict": "passed", "failures": 8, "fixed": 8, "successes": 5, "broke": 0}


@pytest.fixture
def depot(new_pool, model):
    """Starts a pool that is one failure short of a dream, with loaded cases for the trial."""

    def start(kind, toml="", **settings):
        model.script = Courier(kind)
        pool = new_pool(SETTINGS + toml, **settings)
        # Of two cases that are equally near, the one loaded last is taken first.
        loaded = [parcel(100 + n, n >= 6) for n in range(14)]
        pool.post("/v1/cases", {"cases": loaded})
        for number in range(2):
            pool.learn(**parcel(number, True), tags=[f"sender {number}"])
        assert dreamt(pool) == []
        model.requests.clear()
        return pool

    return start


def shown(pool, model, kind):
    model.requests.clear()
    rewards = [pool.learn(**parcel(50 + n, n % 2 == 0))["reward"] for n in range(4)]
    asked = [request for request in model.requests if request.last_user.startswith("Parcel 5")]
    return {LESSONS[kind] in request.text for request in asked}, rewards


def test_useful_lesson_passes_its_trial_spreads_and_raises_accuracy(depot, model):
    pool = depot("useful")
    assert pool.learn(**parcel(2, True))["reward"] == 0
    [dream] = [request for request in model.requests if "lesson" in request.fields]
    assert all(f"Parcel {n} is fragile\nWrong: bike\nRight: van" in dream.text for n in range(3))
    for request in model.requests[model.requests.index(dream) + 1 :]:
        assert request.text.count(request.last_user) == 1  # it is not its own example
        assert request.last_user.startswith("Parcel 1") and len(request.last_user.split()[1]) == 3
    [lesson] = dreamt(pool)
    assert (lesson["trial"], len(lesson["holders"])) == (PASSED, 3)
    assert "fixed 8 of 8 failures, broke 0 of 5 successes" in pool.place.output("lessons")
    assert shown(pool, model, "useful") == ({True}, [1] * 4)


@pytest.mark.parametrize(("kind", "fixed", "broke"), [("useless", 0, 0), ("harmful", 8, 3)])
def test_lesson_that_does_not_help_is_rejected_and_never_shown(depot, model, kind, fixed, broke):
    pool = depot(kind)
    pool.learn(**parcel(2, True))
    [lesson] = dreamt(pool)
    trial = lesson["trial"]
    assert (trial["verdict"], trial["fixed"], trial["broke"]) == ("rejected", fixed, broke)
    assert lesson["holders"] == []
    assert lesson["id"] not in {one["id"] for one in pool.get("/v1/lessons")}
    assert LESSONS[kind] not in pool.place.output("lessons")
    assert "trial   rejected" in pool.place.output("lessons", "--rejected")
    assert shown(pool, model, kind) == ({False}, [0, 1, 0, 1])


def test_trials_and_sources_survive_an_export_and_a_backup(depot, new_pool):
    pool = depot("harmful")
    pool.learn(**parcel(2, True))
    pool.post("/v1/import", pool.get("/v1/export"), tenant="copy")
    pool.place.output("backup", "pool.gz")
    restored = new_pool(SETTINGS)
    restored.place.output("backup", "--restore", pool.place.folder / "pool.gz")
    [lesson], [copy] = dreamt(pool), dreamt(restored, tenant="copy")
    assert (dreamt(restored), copy["trial"]) == ([lesson], lesson["trial"])
    assert not any(one["trial"] for one in restored.get("/v1/lessons", tenant="copy"))
    restored.post("/v1/forget", {"tags": ["sender 0"]}, tenant="copy", wait=60)
    assert (dreamt(restored), dreamt(restored, tenant="copy")) == ([lesson], [])


def test_lesson_falls_with_any_of_its_mistakes(depot):
    pool = depot("useful")
    pool.learn(**parcel(2, True))
    name = pool.snapshot()
    pool.tell("p0", reference="bike")
    pool.settle()
    assert dreamt(pool) == []
    pool.roll_back(name)
    assert len(dreamt(pool)) == 1
    assert pool.post("/v1/forget", {"ids": ["p1"]}, wait=60)["done"]
    assert pool.files_with(LESSONS["useful"]) == []


@pytest.mark.parametrize("event", ["freeze", "forget"])
def test_trial_that_a_freeze_or_a_forget_overtakes_leaves_nothing(depot, model, event):
    pool = depot("useful")
    model.script = gate = Gate(model.script, lambda request: LESSONS["useful"] in request.text)
    pool.post("/v1/tasks", parcel(2, True), unhurried=True)
    until(lambda: gate.held)
    assert pool.solve(**parcel(3, False))["reward"] == 1  # no answer waits for it
    if event == "freeze":
        pool.post("/v1/freeze", wait=0)
    else:
        pool.post("/v1/forget", {"ids": ["p0"]}, wait=0)
    gate.open()
    pool.settle()
    assert dreamt(pool) == []


def test_lesson_that_could_not_be_tried_does_not_spread(depot, model):
    pool, courier = depot("useful"), model.script
    model.script = lambda request: (
        error(400, "Not this one.") if "sturdy" in request.last_user else courier(request)
    )
    pool.learn(**parcel(2, True))
    [lesson] = dreamt(pool)
    assert (lesson["trial"]["verdict"], lesson["holders"]) == ("unfinished", [])


def test_named_model_dreams_at_its_price_and_answers_nothing(depot, model):
    toml = models_toml(model.url, small=3) + "price = {input = 0, output = 0}\n"
    toml += models_toml(model.url, large=0) + "price = {input = 5, output = 5}\n"
    pool = depot("useful", toml, codream={"model": "large"})
    pool.learn(**parcel(2, True))
    assert [r.fields for r in model.requests if r.model == "large"] == [{"cause", "lesson"}]
    assert dreamt(pool)[0]["trial"] == PASSED
    assert pool.get("/v1/learning")["cost"] > 0


def test_agent_that_was_right_does_not_get_the_lesson(depot, model):
    toml = 'structure = "voting"\n' + models_toml(model.url, weak=2, strong=1)
    pool, courier = depot("useful", toml), model.script
    model.script = lambda r: (
        {"answer": "van"} if r.model == "strong" and "answer" in r.fields else courier(r)
    )
    assert pool.learn(**parcel(2, True))["reward"] == 0
    assert dreamt(pool)[0]["holders"] == ["a01", "a02"]


def test_no_dream_begins_until_its_share_has_room_for_the_trial(depot):
    pool = depot("useful")
    answers = 0
    for number in range(200, 300):
        answers += sum(pool.solve(**parcel(number, True))["tokens"].values())
        pool.settle()
        if dreamt(pool):
            break
    spent = pool.get("/v1/learning")["tokens"]
    assert dreamt(pool)[0]["trial"]["verdict"] == "passed"
    assert 0.1 < spent / (spent + answers) <= 0.2


def test_extraction_is_dreamt_about_by_field_and_tried_under_its_learned_checks(new_pool, model):
    def note(number):
        task = notes.parcel(number)
        fields = notes.SCHEMA["properties"] | {"late": {"type": "boolean"}}
        reference = task["reference"] | {"late": task["prompt"].startswith("Where")}
        return task | {"schema": notes.SCHEMA | {"properties": fields}, "reference": reference}

    right = {task["prompt"]: task["reference"] for task in map(note, range(82))}

    def script(request):
        if "answer" not in request.fields:
            return filled(request.schema, "Whoever asks is waiting.")
        answer = right[request.last_user]
        order = answer["order"] and answer["order"].lower()  # only a check mends this
        late = answer["late"] and "Whoever asks" in request.text
        return {"answer": answer | {"order": order, "late": late}}

    model.script = script
    pool = new_pool(SETTINGS, codream={"cluster": 1})
    pool.post("/v1/cases", {"cases": list(map(note, range(80)))})
    pool.learn(**note(81))
    [dream] = [request for request in model.requests if "lesson" in request.fields]
    assert 'in the field "late"' in dream.text and "Wrong: false\nRight: true" in dream.text
    assert dreamt(pool)[0]["trial"]["verdict"] == "passed"
