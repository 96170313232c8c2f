from math import comb
from random import Random

import pytest

from evomesh.api.lessons import Trial
from evomesh.messages.dreams import TRIAL_FAILURES, Cluster, TriedLesson
from evomesh_codream.backoff import Backoff
from evomesh_codream.trial import Interrupted, is_beyond_chance, is_settled, try_lesson


def cluster(failing_share=0.4):
    """Its failures are the numbers 0 to 7, and its successes 8 to 12."""
    return Cluster.model_construct(
        failures=range(8), successes=range(8, 13), failing_share=failing_share
    )


async def tried(right_with, right_without=range(8, 13), failing_share=0.4):
    calls = []

    async def is_right(case, shown):
        calls.append(case)
        return case in (right_with if shown else right_without)

    return str(await try_lesson(cluster(failing_share), is_right)), len(calls)


def test_sign_test_needs_four_fixes_and_two_more_for_each_break():
    least = [next(n for n in range(20) if is_beyond_chance(n, broke)) for broke in range(3)]
    assert least == [4, 6, 8]


def test_every_possible_trial_gets_the_verdict_of_the_exact_sign_test():
    for fixed in range(TRIAL_FAILURES + 1):
        for broke in range(30):
            chance = sum(comb(fixed + broke, n) for n in range(broke + 1)) / 2 ** (fixed + broke)
            assert is_beyond_chance(fixed, broke) == (chance <= 1 / 16)


async def test_hopeless_lesson_costs_five_calls():
    assert await tried(range(8, 13)) == (
        "rejected: fixed 0 of 5 failures, broke 0 of 0 successes",
        5,
    )


async def test_lesson_that_fixes_half_passes():
    assert await tried(range(4, 13)) == (
        "passed: fixed 4 of 8 failures, broke 0 of 5 successes",
        21,
    )


async def test_old_failures_that_are_now_right_anyway_earn_it_nothing():
    assert (await tried(range(13), range(13)))[0].startswith("rejected: fixed 0 of 0")


async def test_old_failure_that_is_right_only_without_it_counts_as_broken():
    verdict, _ = await tried(range(4, 13), [0, *range(8, 13)])
    assert verdict == "rejected: fixed 4 of 7 failures, broke 1 of 6 successes"


@pytest.mark.parametrize(("failing_share", "verdict"), [(0.4, "passed"), (0.1, "rejected")])
async def test_one_break_outweighs_all_fixes_where_failures_are_rare(failing_share, verdict):
    assert (await tried(range(12), failing_share=failing_share))[0].startswith(verdict)


async def test_break_calls_for_more_successes():
    async def is_right(case, shown):
        return shown != (case == 8) or case > 8

    trial = await try_lesson(cluster().replace(successes=range(8, 20)), is_right)
    assert str(trial) == "passed: fixed 8 of 8 failures, broke 1 of 9 successes"


@pytest.mark.parametrize("accuracy", [0.2, 0.5, 0.8])
async def test_chance_seldom_passes(accuracy):
    dice = Random(0)

    async def is_right(*_):
        return dice.random() < accuracy

    assert sum([(await try_lesson(cluster(), is_right)).passed for _ in range(1000)]) < 30


async def test_interrupted_trial_does_not_pass():
    async def is_right(case, shown):
        if case == 12:
            raise Interrupted
        return shown

    assert (await try_lesson(cluster(), is_right)).verdict == "unfinished"


@pytest.mark.parametrize(
    ("trials", "settled"),
    [
        ([Trial(verdict="rejected")] * 2, False),
        ([Trial(verdict="rejected")] * 3, True),
        ([Trial(verdict="rejected", broke=1)], True),
        ([Trial(verdict="passed")], True),
    ],
)
def test_same_words_are_not_tried_over_and_over(trials, settled):
    earlier = [TriedLesson(text="Mind the gap.", trial=trial) for trial in trials]
    assert is_settled("mind  the gap.", earlier) is settled
    assert not is_settled("Mind the step.", earlier)


def test_wait_grows_with_each_miss_and_ends_with_a_pass():
    backoff, waits = Backoff(), []
    for _ in range(5):
        waits.append((backoff := backoff.after_dream(10, passed=False)).wait)
    assert waits == [10, 40, 160, 640, 640]
    assert (backoff.after_failure(40).wait, backoff.after_failure(700).wait) == (600, 0)
    assert backoff.after_dream(10, passed=True) == Backoff()
