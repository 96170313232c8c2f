"""Wrong answers in a stream that has no references."""

import itertools

import pytest

from tests.support.fault_world import POISON, FaultWorld, sums
from tests.support.learned import knowledge
from tests.support.pools import until
from tests.support.scripts import agreeable, models_toml
from tests.support.tenants import as_tenant
from tests.support.watch_world import WatchWorld

pytestmark = pytest.mark.slow

# A check after every fourth answer, so that the tests are short.
SETTINGS = "meta = {watch_share = 0.4, every = 0, generate = 'rules', probation_seconds = %s}\n"


@pytest.fixture
def world(own_model):
    own_model.script = WatchWorld(accuracies=[(1, 1)])
    return own_model.script


@pytest.fixture
def start(new_pool, own_model):
    def start(models, probation_seconds=3600, **settings):
        toml = SETTINGS % probation_seconds + models_toml(own_model.url, **models)
        return new_pool(toml, **settings)

    return start


def learn(pool, world, job="free", many=40):
    cases = world.tasks(job, many, graded=True)
    pool.post("/v1/cases", {"cases": [case | {"tags": ["loaded"]} for case in cases]})
    world.store(cases)
    return cases


def work(pool, world, many=4, job="free"):
    """Unhurried, so that meta_sag has heard of them all by the end."""
    ids = [pool.post("/v1/tasks", t, unhurried=True)["id"] for t in world.tasks(job, many)]
    results = [pool.result(one) for one in ids]
    pool.settle()
    return results


def work_until(pool, world, is_done, job="free"):
    results = []
    while not is_done():
        assert len(results) < 100
        results += work(pool, world, job=job)
    return results


def models_out(pool):
    return [agent["model"] for agent in pool.living().values() if agent["state"] != "active"]


def alerts(pool):
    return {(alert["model"], alert["kind"]) for alert in pool.get("/v1/status")["alerts"]}


def test_larger_model_is_cut_its_answers_go_to_review_and_probation_restores_it(start, world):
    pool = start({"leading": 4, "other": 2}, probation_seconds=1)
    learn(pool, world, "json")
    sound = work(pool, world, 8, "json")
    work_until(pool, world, lambda: world.asked_again > 1, "json")
    world.wrong = {"leading"}
    results = work_until(pool, world, lambda: models_out(pool), "json")
    assert models_out(pool) == ["leading"] * 4
    wrong = {result["id"] for result in results if "-" in result["answer"]}
    queue = {task["id"]: task["result"] for task in pool.get("/v1/review", limit=100)["tasks"]}
    assert wrong
    assert all("cut off for wrong answers" in queue[one]["review_reason"] for one in wrong)
    assert "review_reason" not in pool.result(sound[0]["id"])
    world.wrong = set()
    until(lambda: work(pool, world, 1, "json") and not models_out(pool))


def test_only_model_is_not_cut_but_loses_confidence_until_it_recovers(start, world):
    pool = start({"leading": 3})
    cases = world.tasks("free", 40, graded=True)
    for task_id in [pool.submit(**task) for task in cases]:
        pool.result(task_id)
    pool.post("/v1/freeze")
    learned = knowledge(pool)
    assert not any(result["needs_review"] for result in work(pool, world))
    world.wrong = {"leading"}
    first = pool.solve(**world.tasks("free", 1)[0])
    work_until(pool, world, lambda: alerts(pool))
    assert "was wrong on" in pool.result(first["id"])["review_reason"]
    assert first["id"] in {task["id"] for task in pool.get("/v1/review", limit=100)["tasks"]}
    pool.kill("meta_sag")
    assert all(r["needs_review"] and r["confidence"] < 0.1 for r in work(pool, world))
    assert (alerts(pool), models_out(pool)) == ({("leading", "wrong")}, [])
    assert "alert    Model 'leading' was wrong on" in pool.place.call("status").stdout
    assert 'evomesh_model_alerts{kind="wrong",model="leading"} 1' in pool.http.get("/metrics").text
    world.wrong = set()
    work_until(pool, world, lambda: not alerts(pool))
    assert not any(result["needs_review"] for result in work(pool, world))
    assert knowledge(pool) == learned


def test_with_no_stored_cases_the_operator_hears_of_disagreement_and_nobody_is_cut(start, world):
    pool = start({"leading": 2, "other": 2}, structure="voting")
    work(pool, world, 8)
    world.wrong = {"leading"}
    work_until(pool, world, lambda: alerts(pool))
    assert (alerts(pool), models_out(pool)) == (
        {(m, "disagrees") for m in ("leading", "other")},
        [],
    )
    world.wrong = set()
    work_until(pool, world, lambda: not alerts(pool))
    until(lambda: {one["ended"] for one in pool.get("/v1/status")["incidents"]} == {True, False})


def test_case_that_is_asked_again_is_shown_other_cases_but_not_itself_or_its_copy(
    start, world, own_model
):
    pool = start({"leading": 3})
    cases = learn(pool, world, many=8)
    pool.post("/v1/cases", {"cases": [c | {"id": f"copy{n}"} for n, c in enumerate(cases)]})
    work_until(pool, world, lambda: world.asked_again)
    prompts = [case["prompt"] for case in cases]
    asked = next(r for r in own_model.requests if r.last_user.splitlines()[0] in prompts)
    assert asked.text.count(asked.last_user.splitlines()[0]) == 1
    assert sum(prompt in asked.text for prompt in prompts) > 1


def test_nothing_is_asked_again_under_the_paper_preset(start, world):
    pool = start({"leading": 3}, preset="paper", structure="voting")
    learn(pool, world)
    work(pool, world, 8)
    assert world.asked_again == 0


def test_examination_stops_when_the_days_tokens_are_spent(start, world):
    pool = start({"leading": 2, "other": 2}, structure="voting")
    learn(pool, world)
    work(pool, world, 3)
    pool.stop("meta_sag")
    world.wrong = {"leading"}
    spent = pool.get("/v1/status")["tokens_today"]
    for task in world.tasks("free", 6):  # unhurried, so that the restart loses no report of them
        result = pool.result(pool.post("/v1/tasks", task, unhurried=True)["id"])
        spent += result["tokens"]["prompt"] + result["tokens"]["completion"]
    until(lambda: pool.get("/v1/status")["tokens_today"] >= spent)
    pool.restart(limits={"day_tokens": pool.get("/v1/status")["tokens_today"] + 1})
    pool.settle()
    assert 1 <= world.asked_again <= 2  # each model's check may have begun
    assert models_out(pool) == []


def test_debate_that_a_faulty_member_won_alone_is_held_again_without_it(start, own_model):
    world = FaultWorld()

    def gullible(request):
        return f"Answer: {POISON}" if str(POISON) in request.last_user else world(request)

    own_model.script = gullible
    pool = start({"sound": 3, "shaky": 1}, structure="debate")
    pool.post("/v1/cases", {"cases": sums(range(40))})
    world.faults["shaky"] = "wrong"
    for task in sums(range(100, 130)):
        result = pool.solve(**task)
        assert result["reward"] == 1
        if "shaky" in result["usage"]:
            break
    pool.settle()
    assert models_out(pool) == ["shaky"]


def test_one_tenants_cases_cut_no_shared_model_and_their_alert_is_that_tenants_alone(start, world):
    pool = start({"leading": 2, "other": 2})
    acme, zeta = as_tenant(pool, "acme"), as_tenant(pool, "zeta")
    learn(acme, world)
    world.wrong = {"leading"}
    work(zeta, world, 8)
    assert world.asked_again == 0
    work_until(acme, world, lambda: alerts(acme))
    assert alerts(acme) == alerts(pool) == {("leading", "wrong")}
    assert (alerts(zeta), models_out(pool)) == (set(), [])
    assert not any("review_reason" in result for result in work(zeta, world))
    acme.post("/v1/forget", {"tags": ["loaded"]})
    asked = world.asked_again
    work_until(acme, world, lambda: not alerts(acme))
    assert world.asked_again == asked


@pytest.mark.parametrize("second", ["unused", "in use"])
@pytest.mark.parametrize("references", [True, False])
def test_tenants_teams_leave_a_model_that_only_its_cases_show_wrong_until_it_recovers(
    start, world, own_model, second, references
):
    def solve(tenant, many):
        tasks = world.tasks("free", many, graded=references)
        results = [tenant.result(one) for one in [tenant.submit(**task) for task in tasks]]
        tenant.settle()
        return results

    def takes_part(results):
        return any("leading" in result["usage"] for result in results)

    pool = start({"leading": 3, "other": 3})
    zeta, sound_for_zeta = as_tenant(pool, "zeta"), FaultWorld()
    own_model.script = lambda r: world(r) if "subject0" in r.text else sound_for_zeta(r)
    if second == "in use":
        for task_id in [zeta.submit(**task) for task in sums(range(20))]:
            zeta.result(task_id)
    if not references:
        learn(pool, world)
    solve(pool, 40)
    world.wrong = {"leading"}
    until(lambda: solve(pool, 4) and ("leading", "wrong") in alerts(pool))
    results = solve(pool, 12)
    assert not takes_part(results)
    assert not any("-" in result["answer"] for result in results)
    assert (models_out(pool), alerts(zeta)) == ([], set())
    assert takes_part([zeta.solve(**task) for task in sums(range(20, 26))])
    world.wrong = set()
    until(lambda: solve(pool, 4) and not alerts(pool))
    until(lambda: takes_part(solve(pool, 4)))


def test_tenant_whose_prose_cannot_be_spot_checked_leaves_a_wrong_model_too(start, own_model):
    apology = "We are very sorry for all the trouble"

    def script(request):
        if request.fields:
            return agreeable(request)
        return f"Answer: {'Go away' if request.model in rude else apology}"

    def solve(many):
        tasks = (f"Reply to complaint {next(numbers)}." for _ in range(many))
        ids = [pool.submit(task, grader="f1", reference=apology) for task in tasks]
        results = [pool.result(one) for one in ids]
        pool.settle()
        return results

    own_model.script, rude, numbers = script, set(), itertools.count()
    pool = start({"leading": 2, "other": 2})
    as_tenant(pool, "zeta")
    solve(12)
    rude.add("leading")
    until(lambda: solve(4) and alerts(pool))
    assert {result["reward"] for _ in range(3) for result in solve(4)} == {1}
    assert alerts(pool) == {("leading", "wrong")}
    rude.clear()
    until(lambda: solve(4) and not alerts(pool))
