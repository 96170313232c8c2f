"""No job waits for another's fit, and a fit outlasts a restart but not a `forget`."""

import threading

import pytest

from evomesh_memory.advisor.jobs import registry
from evomesh_memory.advisor.jobs.model import JobModel
from tests.support.pools import until

CHOICES = ["late", "broken"]
THINGS = ("lamp", "mug", "desk", "chair", "vase", "phone", "kettle", "clock")


def complaints(niche, verbs=("is", "was", "came")):
    job = {"niche": niche, "choices": CHOICES}
    return [
        {"prompt": f"My {thing} {verb} {label}", "reference": label, **job}
        for thing in THINGS
        for verb in verbs
        for label in CHOICES
    ]


def ask(pool, niche):
    result = pool.solve("My mug is broken", niche=niche, choices=CHOICES)
    return result["path"], result["answer"], result["confidence"]


class Fits:
    """Counts the fits that are begun, and holds the next one when told to."""

    def __init__(self):
        self.count, self.holds_next, self.released = 0, False, threading.Event()

    def run(self, work):
        is_held, self.holds_next = self.holds_next, False
        self.count += 1
        assert not is_held or self.released.wait(100)
        return work()


@pytest.fixture
def fits(monkeypatch):
    fits, plan = Fits(), JobModel.plan_refit

    def planned(record):
        work = plan(record)
        return lambda: fits.run(work)

    monkeypatch.setattr(JobModel, "plan_refit", planned)
    yield fits
    fits.released.set()


def test_a_long_fit_holds_up_no_other_job_and_its_own_answers_from_the_last(
    learner, fits, monkeypatch
):
    monkeypatch.setattr("evomesh_memory.handlers.advisor.PATIENCE_SECONDS", 0.1)
    pool = learner()
    pool.post("/v1/cases", {"cases": complaints("slow")})
    fits.holds_next = True
    pool.post("/v1/cases", {"cases": complaints("slow", ["got"]), "more": True})
    assert ask(pool, "slow")[:2] == ("recall", "broken")
    until(lambda: not fits.holds_next)
    pool.post("/v1/cases", {"cases": complaints("other"), "more": True})
    assert ask(pool, "other")[:2] == ("recall", "broken")
    fits.released.set()


def test_a_fit_outlasts_a_restart_but_no_rollback_or_forget(learner, fits, monkeypatch):
    pool = learner()

    def restart():
        pool.stop("memory")
        pool.start("memory")
        pool.wait_until_healthy()
        fits.count = 0

    def files():
        return [file for file in pool.place.home.glob("memory/fits/**/*") if file.is_file()]

    pool.post("/v1/cases", {"cases": complaints("n")})
    fewer = pool.snapshot()
    pool.post("/v1/cases", {"cases": complaints("n", ["got"])})
    answer = ask(pool, "n")
    restart()
    assert (ask(pool, "n"), fits.count) == (answer, 0)

    with monkeypatch.context() as patch:  # the reading of its cases never ends
        patch.setattr(registry, "READ_AT_ONCE", 0)
        restart()
        assert (ask(pool, "n"), fits.count) == (answer, 0)

    restart()
    pool.roll_back(fewer)
    assert (ask(pool, "n")[:2], fits.count) == (answer[:2], 1)

    [file] = files()
    file.write_bytes(file.read_bytes()[:200])
    restart()
    assert (ask(pool, "n")[:2], fits.count) == (answer[:2], 1)

    assert files()
    first = pool.get("/v1/cases")["cases"][0]
    assert pool.post("/v1/forget", {"ids": [first["uid"]]}, wait=60)["done"]
    assert files() == []


def test_a_large_job_with_no_stored_fit_answers_from_that_of_a_sample(learner, fits, monkeypatch):
    monkeypatch.setattr(registry, "SAMPLE", 40)
    monkeypatch.setattr(registry, "READ_AT_ONCE", 0)  # so the whole fit cannot begin
    pool = learner()
    cases = complaints("n", ("is", "was", "came", "got", "looks", "seems", "felt", "arrived"))
    tagged = [case | {"tags": ["first"] * (n < 30)} for n, case in enumerate(cases)]
    pool.post("/v1/cases", {"cases": tagged, "more": True})
    for _ in range(2):
        path, answer, confidence = ask(pool, "n")
        assert (path, answer, confidence > 0.9, fits.count) == ("recall", "broken", True, 1)

    assert pool.post("/v1/forget", {"tags": ["first"]}, wait=60)["done"]
    assert (ask(pool, "n")[:2], fits.count) == (("recall", "broken"), 2)

    monkeypatch.setattr(registry, "READ_AT_ONCE", 250)
    until(lambda: list(pool.place.home.glob("memory/fits/*/*/*")))
    assert (ask(pool, "n")[:2], fits.count) == (("recall", "broken"), 3)


@pytest.mark.slow
def test_a_stored_tagger_answers_after_a_restart_and_loses_a_forgotten_name(learner, fits):
    pool, marker = learner(thrift=0.5), "zqxquill"
    job = {"niche": "n", "schema": {"type": "object", "properties": {"name": {"type": "string"}}}}
    names = [marker, *(f"{a}{b}a" for a in "BCFGKLMNP" for b in ("an", "el", "id", "or", "us"))]
    cases = [
        {"id": f"c{n}", "prompt": f"A table for {name} please", "reference": {"name": name}, **job}
        for n, name in enumerate(names)
    ]

    def is_in_a_fit():
        [file] = (one for one in pool.place.home.glob("memory/fits/**/*") if one.is_file())
        return marker.encode() in file.read_bytes()

    pool.post("/v1/cases", {"cases": cases})
    for _ in range(2):
        result = pool.solve("A table for Dusa please", **job)
        assert (result["path"], fits.count, is_in_a_fit()) == ("recall", 1, True)
        pool.kill("memory")
        pool.wait_until_healthy()
    assert pool.post("/v1/forget", {"ids": ["c0"]}, wait=60)["done"]
    assert pool.files_with(marker) == []
    pool.learn("A table for Max please", reference={"name": "Max"}, **job)
    assert not is_in_a_fit()
