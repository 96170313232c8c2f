"""The policy on made-up models whose truth is known. It shows mechanics, and no model's quality."""

from random import Random

import pytest

from evomesh.config.endpoint import Price
from evomesh.config.settings import Settings
from evomesh.job_record import JobRecord
from evomesh.messages.learning import MemberOutcome, Outcome
from evomesh.messages.plan import AIDS, Plan
from evomesh.stats.paired import Gain
from evomesh.storage.token_budget import within_share
from evomesh.task import Tokens
from evomesh_teams.policy.cache import Policies
from evomesh_teams.policy.evidence import MOST_JOBS, count_in_job, joined
from evomesh_teams.policy.gains import aid_pays, gain_of
from evomesh_teams.policy.job_policy import Model, model_tags
from evomesh_teams.policy.patterns import Vote, patterns_of
from evomesh_teams.policy.planning import Seen, named_cascade, plan_task, trial_share
from evomesh_teams.policy.skill import fit, untried

PRICES = {"a": 1, "b": 2, "dear": 50}
MODELS = tuple(Model(tag, 3, Price(input=price, output=price)) for tag, price in PRICES.items())


def outcome(plan, answers, job="job"):
    """An answer is right if it begins with "right". Each aid doubles a call's tokens."""
    members = [
        MemberOutcome(
            agent=str(place),
            reward=answer.startswith("right"),
            answered=True,
            group=answers.index(answer),
            tokens=Tokens(prompt=100 * 2 ** len(plan.aids_at(place))),
        )
        for place, answer in enumerate(answers)
    ]
    return Outcome(
        submitted=0,
        job=job,
        path="team",
        plan=plan,
        structure="cascade",
        team=tuple(map(str, range(len(plan.models)))),
        members=members,
        reward=members[0].reward,
        tokens=sum(member.tokens.total for member in members),
    )


def policy_of(jobs, models=MODELS, **settings):
    job = jobs.get("job", JobRecord())
    return Policies(Settings(**settings)).of("", "job", job, list(jobs.values()), models)


def counted(*tasks, jobs=None):
    """Each task is a count, a plan, and the answers."""
    for count, plan, answers in tasks:
        for _ in range(count):
            jobs = count_in_job(jobs or {}, outcome(plan, answers.split()))
    return jobs


ALL = Plan(models=tuple(PRICES))
# The cheap two are nearly always right when they agree, and the dear one settles the rest.
USUAL = (
    (300, ALL, "right right right"),
    (40, ALL, "right x right"),
    (40, ALL, "x right right"),
    (60, ALL, "x y right"),
    (6, ALL, "x x right"),
    (54, ALL, "x y z"),
)


def test_cheap_models_answer_first_and_the_dear_one_only_settles_their_disputes():
    cascade = policy_of(counted(*USUAL)).cascade
    assert (cascade.models, "00" in cascade.stops) == (("a", "b", "dear"), True)
    assert not {"0", "01"} & cascade.stops.keys()
    assert cascade.stops["012"][0] == 2


def test_thrift_decides_whether_the_dear_model_is_worth_asking():
    jobs = counted(*USUAL)
    assert "00" not in policy_of(jobs, thrift=0).cascade.stops
    assert "dear" not in policy_of(jobs, thrift=1).cascade.models


def test_model_with_the_record_outweighs_two_that_share_their_mistakes():
    jobs = counted((200, ALL, "right right right"), (200, ALL, "x x right"))
    plans = (plan_task(policy_of(jobs), 1, dict.fromkeys(PRICES, 1), Random(n)) for n in range(20))
    trial = next(plan for plan in plans if plan.stops)
    assert (trial.models[0], trial.stops["011"][0]) == ("dear", 0)
    assert policy_of(jobs).cascade.models == ("dear",)


def test_programs_never_agree_so_only_the_best_model_is_asked():
    jobs = counted((200, ALL, "right1 right2 right3"), (100, ALL, "x y right"))
    assert policy_of(jobs).cascade.models == ("dear",)


def test_model_that_meets_only_hard_tasks_is_not_taken_for_a_weak_one():
    disputes = ((200, ALL, "x y right"), (200, ALL, "x y z"))
    jobs = counted((600, ALL, "right right"), (30, ALL, "right right right"), *disputes)
    skill = fit(jobs["job"].patterns, untried(tuple(PRICES)), weight=1)
    assert (skill.accuracy("a"), skill.accuracy("dear")) == pytest.approx((0.61, 0.8), abs=0.03)


def test_with_no_grades_the_dearest_model_answers_alone_and_trials_dwindle():
    policy = policy_of({})
    shares = [trial_share(policy, Seen(n, n), 0.01) for n in (1, 300, 10**6)]
    assert (policy.cascade.models, policy.aids, shares) == (("dear",), AIDS, [1, 0.1, 0.01])
    assert named_cascade(policy).models == ("a", "b", "dear")


def test_pool_with_few_grades_holds_more_trials():
    policy = policy_of(counted(*USUAL))
    assert trial_share(policy, Seen(500, 500), 0) == pytest.approx(30 / 500)
    assert trial_share(policy, Seen(5000, 5000), 0) == pytest.approx(4 * 30 / 5000)


def test_free_models_are_told_apart_by_their_records():
    free = tuple(Model(tag, 3, Price(input=0, output=0)) for tag in PRICES)
    assert policy_of(counted(*USUAL), free).cascade.models == ("dear",)


def test_aid_that_shows_no_gain_is_dropped_and_comes_back_when_it_pays():
    one, on = MODELS[:1], Plan(models=("a",) * 2, controls=AIDS)
    assert policy_of(counted((19, on, "x x")), one).aids == AIDS
    jobs = counted((20, on, "x x"), (20, on, "right right"))
    assert policy_of(jobs, one).aids == ()
    jobs = counted((4, on.replace(aids=()), "x right"), jobs=jobs)
    assert policy_of(jobs, one).aids == AIDS


def test_new_job_goes_by_the_others_unless_it_fails_far_more():
    old = JobRecord(graded=900, reward=0.8, gains={"lessons": Gain(trials=50, tokens=50)})
    for reward, pays in ((0.7, False), (0, True)):
        new = JobRecord(graded=8, reward=reward)
        assert aid_pays(gain_of("lessons", new, joined([old, new])), 0.04) is pays


def test_structure_gets_no_credit_for_what_a_young_job_has_just_learned():
    split = outcome(ALL, ["right"]).replace(structure="decompose", members=())
    failing = counted((8, ALL, "x y z"))
    taught = counted((1, ALL, "right right right"), jobs=failing)
    gains = [count_in_job(jobs, split)["job"].gains["decompose"] for jobs in (failing, taught)]
    assert [gain.reward for gain in gains] == [1, 0]


def test_partly_right_answer_counts_partly():
    votes = [Vote("a", 0, 0.75), Vote("b", 0, 0.75), Vote("c", None, 0)]
    assert patterns_of(votes) == {"aR bR cw": 0.75, "aW bW cw": 0.25}


def test_tasks_with_an_instruction_each_keep_their_evidence_in_bounded_room():
    jobs = {}
    for number in range(50):
        jobs = count_in_job(jobs, outcome(ALL, ["right"] * 3, job=str(number)))
    assert len(jobs) <= MOST_JOBS + 1
    assert joined(list(jobs.values())).patterns == {"aR bR dearR": 50}


def test_new_model_under_an_old_name_gets_a_new_record():
    old, new = (model_tags(Settings(models=[{"name": "main", "model": m}])) for m in "ab")
    assert old["main"] != new["main"]


def test_budget_is_a_share_of_all_tokens():
    assert within_share(learning=20, answers=80, share=0.2)
    assert not within_share(learning=21, answers=80, share=0.2)
    assert not within_share(learning=0, answers=80, share=0)


def test_model_whose_prompts_are_cached_is_the_cheaper_one():
    models = (
        Model("a", 3, Price(input=1, output=1)),
        Model("b", 3, Price(input=2, cached_input=0.2, output=2)),
    )

    def cheapest(cached):
        task = outcome(Plan(models=("a", "b")), ["right", "right"])
        tokens = Tokens(prompt=1000, cached=cached)
        task = task.replace(members=[one.replace(tokens=tokens) for one in task.members])
        return policy_of(count_in_job(count_in_job({}, task), task), models).panel[0]

    assert (cheapest(0), cheapest(900)) == ("a", "b")
