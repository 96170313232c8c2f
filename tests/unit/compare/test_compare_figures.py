"""From runs to figures, a verdict and a report."""

from pathlib import Path
from random import Random

import pytest

from evomesh.inputs.reading import Row
from evomesh.stats.intervals import paired_difference
from evomesh.task import Result, Task, Tokens
from evomesh_compare.arms import arm_named
from evomesh_compare.findings.figures import compare_runs
from evomesh_compare.findings.report import render_report
from evomesh_compare.findings.table import main_table
from evomesh_compare.journal import FinishedRun, Journal, JournalEntry, Reading
from evomesh_compare.plan import ComparisonPlan, Run
from evomesh_compare.running import commonest

TASK = Task(prompt="1 + 1?", reference=2)


def entry(name="t", tokens=10, learning=0, **fields):
    result = Result(id=name, status="done", tokens=Tokens(prompt=tokens), **fields)
    return JournalEntry(result=result, reading=Reading(learning_tokens=learning))


def compared(arms, title="tasks", learning=0):
    runs = [
        Run(arm_named(name), 0, [Row(n, TASK) for n in range(len(entries))], 1, {}, Path())
        for name, entries in arms.items()
    ]
    trials = [FinishedRun(entries=e, end=Reading(learning_tokens=learning)) for e in arms.values()]
    return compare_runs(ComparisonPlan(title, Path(), ["model"], runs, None), trials)


def right_on(count, tokens):
    return [entry(tokens=tokens, reward=n < count) for n in range(100)]


@pytest.mark.parametrize(
    ("pool", "helps", "words"),
    [
        ((80, 30), True, "The pool helps"),
        ((52, 30), False, "not shown to help"),
        ((52, 5), True, "saves tokens"),
        ((20, 5), False, "does not help"),
    ],
)
def test_verdict_claims_no_more_than_the_figures(pool, helps, words):
    verdict = compared({"one-agent": right_on(50, 10), "default": right_on(*pool)}).verdict
    assert verdict.helps is helps
    assert words in verdict.headline


def test_with_prices_the_verdict_and_the_table_go_by_money():
    def arm(tokens, cost):
        return [entry(tokens=tokens, cost=cost, reward=n < 50) for n in range(100)]

    comparison = compared({"fixed-cascade": arm(10, 0.004), "default": arm(30, 0.001)})
    headings, *rows = main_table(comparison)
    assert "saves money" in comparison.verdict.headline
    assert "0.25 times the money" in comparison.verdict.findings[0]
    assert [row[headings.index("cost")] for row in rows] == ["4.00", "1.00"]
    assert "trusted" not in headings


def test_calibration_error_is_each_bins_gap_by_its_size():
    sure = [entry(confidence=0.95, needs_review=False, reward=n < 54) for n in range(60)]
    unsure = [entry(confidence=0.5, needs_review=True, reward=n < 14) for n in range(20)]
    unknown = [entry(needs_review=True, reward=1)] * 20
    [score] = compared({"default": sure + unsure + unknown}).scores
    expected = {"calibration_error": 0.0875, "trusted": 0.6, "trusted_accuracy": 0.9}
    assert dict(score.trust) == pytest.approx(expected)


def test_beating_one_agent_is_not_enough():
    arms = {"one-agent": (30, 10), "nearest-neighbour": (90, 0), "default": (70, 5)}
    comparison = compared({name: right_on(*arm) for name, arm in arms.items()})
    assert comparison.gains["default"].low > 0
    assert "nearest-neighbour is more accurate" in comparison.verdict.headline


def test_interval_covers_the_true_difference():
    dice, covered = Random(0), 0
    for _ in range(500):
        one, other = ([{n: dice.random() < p for n in range(40)}] for p in (0.9, 0.7))
        difference = paired_difference(one, other)
        covered += difference.low <= 0.2 <= difference.high
    assert 0.93 <= covered / 500 <= 0.98


def test_repeating_a_few_tasks_proves_nothing():
    one, other = [dict.fromkeys(range(3), 1)], [dict.fromkeys(range(3), 0)]
    assert paired_difference(one * 50, other * 50) == paired_difference(one, other)
    assert paired_difference(one, other).low < 0


def test_seeds_that_disagree_widen_the_interval():
    never, always = dict.fromkeys(range(100), 0), dict.fromkeys(range(100), 1)
    assert paired_difference([always, never], [never, never]).low < 0


def test_learning_is_charged_when_it_was_spent():
    entries = [entry(learning=0, reward=1), entry(learning=60, reward=1), entry(learning=60)]
    comparison = compared({"default": entries}, learning=90)
    [score] = comparison.scores
    assert (score.courses[0].tokens, score.tokens, score.late_tokens) == ((70, 10, 40), 40, 40)
    assert (score.accuracy, score.failed, comparison.verdict.helps) == (2 / 3, 1, None)


async def test_self_consistency_scores_the_commonest_answer_not_the_best():
    answers = {"a": "2", "b": "0.5", "c": None, "d": "1/2", "e": "7"}
    samples = [entry(name, answer=answer, reward=answer == "2") for name, answer in answers.items()]
    result = (await commonest(TASK, samples)).result
    assert (result.answer, result.reward, result.tokens.total) == ("0.5", 0, 50)


def test_journal_outlives_a_torn_line_and_forgets_outages(tmp_path):
    journal = Journal(tmp_path)
    journal.add(entry("first"))
    journal.add(entry("outage", failure="endpoint"))
    with (tmp_path / "journal.jsonl").open("a") as file:
        file.write('\n{"result": {"id": "to')
    journal.add(entry("last"))
    assert list(journal.entries()) == ["first", "last"]


def test_report_keeps_text_as_text_and_loads_nothing():
    arms = {"one-agent:<img>": [entry(tokens=0, error="<script>")], "default": [entry(tokens=0)]}
    page = render_report(compared(arms, title="<script>"))
    assert "&lt;script&gt;" in page
    assert not any(mark in page for mark in ("<script", "<img", "src=", "href=", "url("))
