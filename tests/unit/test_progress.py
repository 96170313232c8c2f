from evomesh_gateway.queries.accuracy import MOST_PERIODS, Outcome, settle, summarise


def outcome(task, reward=None, *, run=0, revision=0, time=0, niche="sums", failed=False):
    return Outcome(task, run, revision, time, niche, failed, reward, tokens=100)


def test_redelivered_result_counts_once():
    total = summarise(settle([outcome("a", 1), outcome("b", 0), outcome("a", 1, time=9)])).all
    assert (total.tasks, total.reward, total.tokens) == (2, 0.5, 200)


def test_late_feedback_changes_the_period_in_which_the_task_finished():
    log = [outcome(f"t{n}", time=n) for n in range(20)] + [outcome("t3", 1, revision=1, time=99)]
    first, second = summarise(settle(log)).periods
    assert (first.all.tasks, first.all.graded, first.all.reward, first.end) == (10, 1, 1, 9)
    assert (second.all.tasks, second.all.reward, second.end) == (10, None, 19)


def test_latest_grade_stands_in_whatever_order_they_come():
    log = [outcome("a", 0.2, revision=2), outcome("a", 0), outcome("a", 1, revision=1)]
    assert [one.reward for one in settle(log)] == [0.2]


def test_feedback_that_could_not_be_graded_leaves_the_grade():
    assert [one.reward for one in settle([outcome("a", 1), outcome("a", revision=1)])] == [1]


def test_feedback_on_a_task_that_has_left_the_log_adds_no_task():
    assert settle([outcome("old", 1, revision=1)]) == []


def test_failed_run_and_its_second_try_are_both_paid_for():
    total = summarise(settle([outcome("a", failed=True), outcome("a", 1, run=1)])).all
    assert (total.tasks, total.failed, total.reward, total.tokens) == (2, 1, 1, 200)


def test_periods_are_few_and_hold_every_task_by_niche():
    log = [outcome(str(n), n % 2, niche=("even", "odd")[n % 2]) for n in range(1001)]
    progress = summarise(log)
    assert len(progress.periods) == MOST_PERIODS
    assert sum(period.niches["even"].tasks for period in progress.periods) == 501
    assert {name: tally.reward for name, tally in progress.niches.items()} == {"even": 0, "odd": 1}


def test_no_results_make_no_periods():
    assert (summarise([]).periods, summarise([]).all.reward) == ((), None)
