import math
from random import Random

import pytest

from evomesh.answers.spec.form import AnswerForm
from evomesh.api.status import ModelAlert
from evomesh.config.method import MetaSettings
from evomesh.messages.assessment import Assessment, Candidate, Guess, Proposal
from evomesh.messages.memory import ExamCase
from evomesh.messages.monitoring import Agreement
from evomesh.messages.work import Attempt
from evomesh.records import AgentStatus, Isolation
from evomesh_memory.advisor.replays.exams import in_turns
from evomesh_meta_sag.detection.agreement import AgreementScreen, Pairing
from evomesh_meta_sag.detection.examination import SequentialTest
from evomesh_meta_sag.detection.spot_checks import Allowance, TrackRecord
from evomesh_meta_sag.loop.evaluate import Finding, still_valid
from evomesh_meta_sag.topology.graph import Graph
from evomesh_structures.agreement import agreements, persuader
from evomesh_structures.containment import hinges_on, with_distrust
from tests.support.samples import graded, spec
from tests.support.watch_simulation import Simulation, tasks_to_verdict

RULES = MetaSettings()
WHO = Pairing("default", "m")
CUT = Isolation(fault="wrong", reason="", since=0, next_try=0, whole_model=True)
COLOURS = AnswerForm(kind="choice", choices=("red", "green", "blue", "pink"))


def answered(answers, backers, assessment=None, **changes):
    """A member's model is named by the first letter of its id."""
    attempts = {m: Attempt(answer=answer, model=m[0]) for m, answer in answers.items()}
    assessment = Assessment(backers=backers, **assessment or {})
    return graded(team=tuple(answers), attempts=attempts, assessment=assessment, **changes).answered


def scores(*agreed, luck=0):
    screen = AgreementScreen(RULES.condemn_at)
    seen = (Agreement(source="memory", agrees=one, luck=luck) for one in agreed)
    return [screen.hear(WHO, "niche", one) for one in seen]


def test_fall_in_agreement_raises_doubt_and_its_return_ends_it():
    found = scores(*[True] * 20, *[False] * 50, *[True] * 3)
    assert found[20] < RULES.suspect_at < found[21]
    assert (found[-4], found[-1]) == (RULES.condemn_at, 0)


@pytest.mark.parametrize(("usual", "luck"), [([False] * 30, 0), ([True, False] * 15, 0.5)])
def test_source_that_never_agreed_beyond_luck_shows_nothing(usual, luck):
    assert max(scores(*usual, *[False] * 30, luck=luck)) == 0


def test_pass_among_few_choices_weighs_less_and_a_loss_the_same():
    test = SequentialTest("wrong", RULES.condemn_at, -1.5, usual=0.9)
    assert test.after("pass").verdict == "sound"
    assert test.after("pass", luck=0.25).score == pytest.approx(math.log(0.25 / 0.605), abs=0.01)
    assert test.after("loss", luck=0.25).score == pytest.approx(test.after("loss").score)


def test_routine_check_is_due_every_forty_answers_unless_the_allowance_is_overdrawn():
    allowance = Allowance(RULES.watch_share)

    def due(answers):
        return [n for n in range(1, answers + 1) if allowance.earn(100) or allowance.is_due("m")]

    assert due(80) == [40, 80]
    allowance.spend(2000)
    assert due(100) == []
    allowance.write_off()
    assert due(1) == [1]


def test_pass_that_may_have_been_luck_does_not_say_when_a_model_last_did_well():
    record = TrackRecord(first_seen=1)
    for when in (2, 3, 4, 5):
        record.did_well(when)
    assert (record.last_good(luck=0), record.last_good(luck=0.25)) == (5, 3)


def test_jobs_take_turns_and_so_do_a_jobs_choices():
    colours = [ExamCase(spec=spec(job="c", form=COLOURS), answer=a) for a in ("red", "red", "blue")]
    sums = [ExamCase(spec=spec(job="s"), answer=answer) for answer in "12"]
    answers = [case.answer for case in in_turns(colours + sums, Random(0))]
    assert (set(answers[:4]), answers[4]) == ({"red", "blue", "1", "2"}, "red")
    assert answers[0].isdigit() != answers[1].isdigit()


def test_commonest_choice_comes_first_no_more_often_than_another():
    labels = ["red"] * 37 + ["green", "blue", "pink"]
    found = [ExamCase(spec=spec(form=COLOURS), answer=label) for label in labels]
    firsts = [in_turns(found, Random(seed))[0].answer for seed in range(200)]
    assert 30 < firsts.count("red") < 70


def test_whole_model_is_cut_whatever_its_size_but_never_the_last_agents_at_work():
    graph = Graph(dict.fromkeys("abcd", AgentStatus()))
    finding = Finding(calls_for="isolate", evidence="", isolation=CUT)
    assert list(still_valid(dict.fromkeys("abc", finding), graph)) == ["a", "b", "c"]
    assert still_valid(dict.fromkeys("abcd", finding), graph) == {}


def guess_of(*candidates):
    return Guess(proposals=(Proposal(learner="classifier", candidates=candidates),))


async def test_model_is_compared_with_other_models_and_with_memory_less_its_own_echo():
    def candidate(label, kernel, echo):
        return Candidate(value=label, signals={"kernel": kernel, "pseudo_labels": echo})

    guess = guess_of(candidate("red", 0.4, 1), candidate("blue", 0.5, 0))
    answers = {"a1": "red", "a2": "red", "b1": "blue"}
    found = await agreements(answered(answers, ("a1",), {"guess": guess}, spec=spec(form=COLOURS)))
    assert {m: [(one.source, one.agrees) for one in found[m]] for m in found} == {
        "a": [("models", False), ("memory", False)],
        "b": [("models", False), ("memory", True)],
    }


@pytest.mark.parametrize(
    ("others", "structure", "found"),
    [("44", "debate", "c"), ("45", "debate", None), ("44", "cascade", None)],
)
async def test_persuader_is_one_who_talked_a_majority_out_of_its_answer(others, structure, found):
    answers = {"a": others[0], "b": others[1], "c": "7"}
    assert await persuader(answered(answers, ("c",), structure=structure)) == found


def test_answer_hinges_on_a_suspect_unless_the_others_are_a_majority_for_it():
    answers = {"a": "4", "b": "4", "c": "7"}
    assert not hinges_on(answered(answers, ("a", "b")), suspects=("c",))
    assert hinges_on(answered(answers, ("a", "b")), suspects=("b",))
    own = guess_of(Candidate(value="4", signals={}))
    assert not hinges_on(answered(answers, ("c",), {"overruled": "7", "guess": own}), ("c",))


@pytest.mark.parametrize(("backers", "confidence"), [(("a",), 0.04), (("a", "b"), 0.9)])
def test_confidence_falls_unless_a_sound_model_gave_the_answer_too(backers, confidence):
    alert = ModelAlert(model="a", tenant="t", kind="wrong", reason="Why.", since=0, accuracy=0.04)
    sure = answered({"a": "4", "b": "4"}, backers, {"confidence": 0.9, "needs_review": False})
    result = with_distrust(sure, {}, {"a": alert}).ungraded
    assert (result.confidence, result.needs_review) == (confidence, confidence < 0.9)


def test_answer_that_ends_after_its_agent_was_cut_says_so():
    cut = {"a": AgentStatus(state="isolated", isolation=CUT)}
    result = with_distrust(answered({"a": "4"}, ("a",), {"confidence": 0.9}), cut, {}).ungraded
    assert (result.confidence, result.review_reason) == (
        None,
        "Its agent a was cut off for wrong answers.",
    )


@pytest.mark.parametrize("choices", [0, 4, 12])
@pytest.mark.parametrize("stored", [{"a": 0.9, "b": 0.7}, {"a": 0.6, "b": 0.9}, {"a": 0.7}])
def test_no_sound_model_is_condemned_as_subjects_shift_and_watching_costs_little(stored, choices):
    run = Simulation(1, stored, choices).stream(5000, shifting=True)
    assert (run.condemned, run.tasks) == (None, 5000)
    assert 0.02 < run.share <= 0.05


@pytest.mark.parametrize("choices", [0, 12])
def test_leading_model_that_turns_wrong_is_condemned_within_a_hundred_tasks(choices):
    assert max(tasks_to_verdict(seed, {"a": 0.9, "b": 0.7}, choices) for seed in range(10)) <= 100
