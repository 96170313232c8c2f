"""A job's `max_error`: the test of thresholds, and the grades that it may rest on."""

import pytest

from evomesh.api.reports import Bound
from evomesh.distrust import GRADED_WRONG, is_suspect
from evomesh.task import Result
from evomesh_memory.advisor.bound.sample import Answer, outcomes_of
from evomesh_memory.advisor.bound.threshold import Outcome, find_bound
from evomesh_memory.advisor.confidence.decision import DISPUTED, UNVOUCHED
from tests.support.bound_streams import Stream, world

RIGHT, WRONG = (Outcome(0.99, wrong, fair=True) for wrong in (False, True))
UNGRADED, COMPLAINT = RIGHT._replace(fair=False), WRONG._replace(fair=False)


def bound(*outcomes):
    return find_bound(outcomes, 0.02)


def test_it_needs_about_as_many_clean_audits_as_it_says_and_more_than_a_single_test():
    needed = bound().audits_needed
    assert 149 < needed < 260
    assert bound(*[RIGHT] * 100).audits_needed == pytest.approx(needed - 100, abs=10)
    assert bound(*[RIGHT] * (needed - 15)).threshold is None
    assert bound(*[RIGHT] * (needed + 10)).threshold == pytest.approx(0.99, abs=0.002)
    assert bound(*[WRONG, *[RIGHT] * 30] * 30).audits_needed is None


def test_the_threshold_stops_before_the_answers_that_would_break_the_bound():
    doubtful = [Outcome(0.8, wrong, fair=True) for wrong in (True, False, False)]
    assert 0.8 < bound(*[*[RIGHT] * 10, *doubtful] * 40).threshold <= 0.99


def test_disputed_answers_are_trusted_only_if_the_bound_holds_with_them_and_unvouched_ones_never():
    def threshold(confidence, *wrong):
        return bound(
            *[*[RIGHT] * 20, *(Outcome(confidence, w, True) for w in wrong)] * 40
        ).threshold

    assert threshold(DISPUTED, False, False) <= DISPUTED < threshold(DISPUTED, True, False)
    assert threshold(DISPUTED) > DISPUTED
    assert threshold(UNVOUCHED, False, False) > UNVOUCHED


def test_a_few_sure_answers_are_trusted_among_many_bad_ones():
    bad = [Outcome(0.7, wrong, fair=True) for wrong in (True, False, False, False)]
    assert 0.7 < bound(*[RIGHT, *bad] * 500).threshold <= 0.99


@pytest.mark.parametrize("error", [WRONG, COMPLAINT])
def test_drift_withdraws_the_threshold_however_good_the_past_and_new_grades_bring_it_back(error):
    past = [RIGHT] * 5000
    assert bound(*past, *[error, *[UNGRADED, RIGHT] * 100] * 9).threshold
    drifted = [*past, *[error, RIGHT] * 5]
    assert (bound(*drifted).threshold, bound(*drifted).withdrawn) == (None, True)
    assert bound(*drifted, *[RIGHT] * 400).threshold


def test_a_slow_decline_withdraws_it_too():
    assert bound(*[RIGHT] * 3000, *[WRONG, *[RIGHT] * 32] * 40).withdrawn


def test_a_bad_youth_is_outlived():
    assert bound(*[WRONG] * 200, *[RIGHT] * 700).threshold


def test_looking_after_every_error_seldom_proves_a_false_bound():
    streams = [Stream("references", seed, every=1500) for seed in range(30)]
    assert sum(bool(s.run(world(least=0.021), 1500).bound.threshold) for s in streams) <= 2


@pytest.mark.parametrize(
    ("grading", "errors", "is_proven"),
    [("all", 0, True), ("audits", 0, True), ("praise", 0.05, False), ("complaints", 0.005, False)],
)
def test_only_grades_that_were_not_chosen_by_their_outcome_prove_it(grading, errors, is_proven):
    count = 300 if grading == "all" else 3000
    stream = Stream(grading, every=count).run(lambda _: (0.99, errors), count)
    assert (stream.bound.threshold is not None) == is_proven


def test_a_skipped_audit_counts_as_wrong_but_not_a_pause_or_one_that_is_on_its_way():
    grades = [True] * 5 + [None] + [True] * 5 + [None] * 9 + [True] * 30 + [None, True, None]
    outcomes, skipped = outcomes_of([Answer(1, g, 5 * n, True) for n, g in enumerate(grades)])
    assert (skipped, [n for n, one in enumerate(outcomes) if one.wrong]) == (1, [5])


def test_graded_answers_are_no_run_once_the_ungraded_between_them_have_expired():
    def fair(step):
        answers = [Answer(1, True, step * n, seen=False) for n in range(1, 101)]
        return sum(one.fair for one in outcomes_of(answers)[0])

    assert (fair(1), fair(2)) == (80, 0)


@pytest.mark.parametrize(
    "state", [{"audits_needed": 1200}, {"audits_needed": None, "withdrawn": True, "skipped": 2}]
)
def test_an_unproven_job_does_not_make_its_answer_suspect(state):
    reason = Bound(max_error=0.025, **state).summary
    result = Result(id="t", status="done", review_reason=reason)
    assert not is_suspect(result)
    assert is_suspect(result.replace(review_reason=f"{reason} {GRADED_WRONG}"))
