"""The order of the review queue, and the sample from which accuracy is told."""

from random import Random
from statistics import fmean
from types import SimpleNamespace

import numpy as np
import pytest

from evomesh_memory.ledger.grades.fairness import fair_sample
from evomesh_memory.reports.progress import EndedTask, summarise
from evomesh_memory.reports.usefulness import Item, most_useful, with_audits

JOB = ("niche", "job")
EAST, NORTH, UP = np.eye(3, dtype=np.float32)


def order(*answers, graded=()):
    waiting = [Item(n, JOB, label, at, sure) for n, (sure, label, at) in enumerate(answers)]
    return most_useful(waiting, [Item(-1, JOB, *case) for case in graded], len(waiting))


def test_least_confident_comes_first_where_nothing_else_tells():
    assert order((0.8, "x", None), (0.2, "x", None), (None, "x", None)) == [1, 2, 0]


def test_copy_of_a_task_waits_until_the_other_subjects_have_had_a_turn():
    assert order((0.3, "x", EAST), (0.3, "x", EAST), (0.7, "x", NORTH)) == [0, 2, 1]


def test_task_that_a_new_grade_speaks_for_goes_last():
    assert order((0.3, "x", EAST), (0.7, "x", UP), graded=[("x", EAST)]) == [1, 0]


def test_without_a_confidence_the_answer_that_a_near_case_contradicts_comes_first():
    graded = [("x", 0.8 * EAST + 0.6 * UP), ("y", 0.8 * NORTH + 0.6 * UP)]
    assert order((None, "x", EAST), (None, "x", NORTH), graded=graded) == [1, 0]


@pytest.mark.parametrize(
    ("useful", "audits", "wanted"),
    [
        ([1, 2, 3, 4, 5, 6], [7, 8, 9], [7, 1, 2, 3, 8, 4]),
        ([1, 8, 2, 3], [7, 8], [7, 1, 2, 3, 8]),
        ([], [7, 8, 9], [7, 8, 9]),
        ([1, 2, 3, 4, 5, 6], [], [1, 2, 3, 4, 5, 6]),
    ],
)
def test_every_fourth_answer_is_an_audit_while_there_are_both_kinds(useful, audits, wanted):
    assert with_audits(useful, audits, 6) == wanted


def answers(is_graded, count=4000):
    """Each is right as often as its confidence says, which makes 80% of them."""
    dice, made = Random(0), []
    for place in range(count):
        confidence, audit = dice.uniform(0.6, 1), place if dice.random() < 0.05 else None
        one = SimpleNamespace(confidence=confidence, place=place, audit=audit)
        right, one.counts = dice.random() < confidence, bool(is_graded(one, dice))
        one.score = float(right) if one.counts else None
        made.append(one)
    return made


@pytest.mark.parametrize(
    ("is_graded", "size"),
    [
        (lambda one, dice: True, 4000),
        (lambda one, dice: dice.random() < 0.1, 400),
        (lambda one, dice: one.audit or one.confidence < 0.7, 200),
    ],
)
def test_accuracy_is_told_from_all_the_grades_only_if_they_were_not_picked_by_doubt(
    is_graded, size
):
    sample = fair_sample(answers(is_graded))
    assert len(sample) == pytest.approx(size, rel=0.2)
    assert fmean(one.score for one in sample) == pytest.approx(0.8, abs=0.06)


def test_reviews_of_doubtful_answers_alone_are_no_sample_though_some_are_audits():
    assert fair_sample(answers(lambda one, _: one.confidence < 0.7)) == []


def test_outage_does_not_lower_the_tokens_of_an_answer():
    def outcome(time, failed):
        return EndedTask(time, "n", failed, reward=None, is_fair=False, tokens=0 if failed else 300)

    periods = summarise([outcome(time, failed=time >= 15) for time in range(30)]).periods
    assert [period.all.tokens_per_answer for period in periods] == [300, 300, None]
