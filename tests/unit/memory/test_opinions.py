from dataclasses import replace
from random import Random

import pytest

from evomesh.messages.assessment import WHOLE, Candidate, Guess, Proposal
from evomesh_memory.advisor.cases.features import MOST_SENTENCES, sentences
from evomesh_memory.advisor.confidence.calibration import GradedAnswer, calibrate
from evomesh_memory.advisor.confidence.decision import is_sure, judge, opinion_on
from evomesh_memory.advisor.confidence.logit import Logit
from evomesh_memory.advisor.confidence.opinions import Opinions
from evomesh_memory.advisor.learners.classifier import Classifier
from tests.support.job_models import says


def guess(score, doubt=None):
    """With a weight of 1, a score is memory's log odds for "a" against "b"."""
    listed = [Candidate(value=v, signals={"kernel": s}) for v, s in (("a", score), ("b", 0))]
    proposal = Proposal(learner="classifier", candidates=listed, rest={"kernel": -9}, doubt=doubt)
    proposal = proposal.replace(hints=("b",) if doubt == "thin" else ())
    return Guess(nearest=0.9, proposals=(proposal,), is_complete=True)


def after_hearing(accuracy, doubted=0):
    """A job after `learn`, whose model has no grade. It gives "b" to the doubted tasks."""
    calibration = replace(calibrate([], [Classifier()]), memory=Logit({"kernel": 1}), fair=1000)
    dice = Random(0)
    heard = [(None, "a" if dice.random() < accuracy else "b") for _ in range(60)]
    for doubt, said in heard + [("thin", "b")] * doubted:
        team = says({WHOLE: said})
        calibration.opinions.hear(opinion_on(guess(5, doubt), WHOLE, team, calibration))
    return calibration


@pytest.mark.parametrize(
    ("accuracy", "doubted", "doubt", "wins"),
    [
        (0.6, 0, "unlike", "a"),
        (1, 0, "unlike", "b"),
        (0.8, 30, "thin", "b"),
        (0.3, 0, "lesson", "b"),
    ],
)
def test_ungraded_record_decides_a_dispute(accuracy, doubted, doubt, wins):
    verdict = judge(guess(5, doubt), says({WHOLE: "b"}), after_hearing(accuracy, doubted))
    assert verdict.values == {WHOLE: wins}
    assert verdict.confidence < 0.9


def test_model_that_agrees_with_memory_is_asked_more():
    assert is_sure(guess(1.7), after_hearing(0.6), thrift=0.04)
    assert not is_sure(guess(1.7), after_hearing(1), thrift=0.04)


@pytest.mark.parametrize("truth", "ab")
def test_young_job_follows_the_witness_that_was_right(truth):
    team = says({WHOLE: "b"})
    calibration = calibrate(
        [GradedAnswer(guess(1), team, truth=({WHOLE: truth},))] * 3, [Classifier()]
    )
    verdict = judge(guess(1), team, calibration)
    assert (verdict.values or team.values, verdict.confidence) == ({WHOLE: truth}, None)


def test_second_opinions_become_rarer_once_the_models_have_a_record():
    records = (Opinions(), after_hearing(0.9).opinions)
    assert [sum(one.wants_another() for _ in range(200)) for one in records] == [10, 2]


def test_text_is_cut_into_few_sentences_that_leave_no_word_out():
    assert sentences("It cost 4.50 in all.") == []
    assert sentences("Late. Why?\nAnn\n--\n") == ["Late.", "Why?", "Ann"]
    text = " ".join(f"Line {n}." for n in range(500))
    assert " ".join(sentences(text)) == text
    assert len(sentences(text)) <= MOST_SENTENCES
