from evomesh_memory.reports.progress import MOST_PERIODS, EndedTask, summarise


def outcome(reward=None, *, niche="sums", failed=False):
    return EndedTask(0, niche, failed, reward, is_fair=True, tokens=100)


def test_failed_run_and_its_second_try_are_both_paid_for():
    total = summarise([outcome(failed=True), outcome(1)]).all
    assert (total.tasks, total.failed, total.reward, total.tokens) == (2, 1, 1, 200)


def test_periods_are_few_and_hold_every_task_by_niche():
    log = [outcome(n % 2, niche=("even", "odd")[n % 2]) for n in range(1001)]
    progress = summarise(log)
    assert len(progress.periods) == MOST_PERIODS
    assert sum(period.niches["even"].tasks for period in progress.periods) == 501
    assert {name: tally.reward for name, tally in progress.niches.items()} == {"even": 0, "odd": 1}


def test_no_results_make_no_periods():
    assert (summarise([]).periods, summarise([]).all.reward) == ((), None)
