from random import Random
from statistics import fmean

import numpy as np
import pytest

from evomesh.answers.spec.form import AnswerForm
from evomesh.messages.assessment import WHOLE, Candidate, Guess, Proposal
from evomesh.messages.work import Attempt, TaskSpec, Teamwork
from evomesh_cli.doctor.language import MULTILINGUAL, judge_language
from evomesh_memory.advisor.cases.features import PASSAGE_CHARACTERS, passages
from evomesh_memory.advisor.cases.parts import label_parts, values_of
from evomesh_memory.advisor.cases.store import Case, Cases
from evomesh_memory.advisor.cases.wording import Wording
from evomesh_memory.advisor.confidence.agreement import team_answer
from evomesh_memory.advisor.confidence.audits import is_audited
from evomesh_memory.advisor.confidence.calibration import GradedAnswer, calibrate
from evomesh_memory.advisor.confidence.decision import is_sure, judge
from evomesh_memory.advisor.confidence.signals import Support, TeamAnswer
from evomesh_memory.advisor.learners.classifier import Classifier
from evomesh_memory.ledger.grades.fairness import LateGrade, is_fair

AGREED, SPLIT = TeamAnswer(Support(("m", "m"))), TeamAnswer(Support(("m",), ("m",)))


def confidence(team, evidence, **guess):
    return judge(Guess(**guess), team, calibrate(evidence)).confidence


def graded(team, share, count=400):
    return [GradedAnswer(Guess(), team, right=n < share * count) for n in range(count)]


def guess(score, doubt=None):
    """Memory's candidates are "a", with this score, and "b", with the rest."""
    listed = [
        Candidate(value=name, signals=dict.fromkeys(("kernel", "pseudo_labels", "linear"), one))
        for name, one in {"a": score, "b": 1 - score}.items()
    ]
    rest = {"other": 1, "distance": 0.1}
    proposal = Proposal(learner="classifier", candidates=listed, rest=rest, doubt=doubt)
    return Guess(nearest=0.9, proposals=(proposal,), is_complete=True)


def says(label):
    return TeamAnswer(Support(("m",)), values={WHOLE: label}, votes=(("m", {WHOLE: label}),))


def record_with(model_accuracy):
    """Memory is right as often as its score says."""
    dice, evidence = Random(0), []
    for _ in range(600):
        score = dice.uniform(0.5, 1)
        truth, other = "ab" if dice.random() < score else "ba"
        said = truth if dice.random() < model_accuracy else other
        evidence.append(GradedAnswer(guess(score), says(said), truth=({WHOLE: truth},)))
    return calibrate(evidence, [Classifier()])


def test_confidence_is_null_until_there_are_ten_fair_grades():
    assert confidence(AGREED, graded(AGREED, 1, 9)) is None
    assert confidence(AGREED, [GradedAnswer(Guess(), AGREED, right=False, fair=False)] * 99) is None
    assert 0.5 < confidence(AGREED, graded(AGREED, 1, 10)) < 0.99


def test_confidence_is_how_often_such_answers_were_right():
    evidence = graded(AGREED, 0.95) + graded(SPLIT, 0.4)
    assert confidence(AGREED, evidence) == pytest.approx(0.95, abs=0.02)
    assert confidence(SPLIT, evidence) == pytest.approx(0.4, abs=0.02)


def test_corrections_beside_audits_do_not_drag_confidence_down():
    corrections = [GradedAnswer(Guess(), AGREED, right=False, fair=False)] * 190
    assert confidence(AGREED, graded(AGREED, 0.9, 100) + corrections) == pytest.approx(
        0.9, abs=0.02
    )


def test_task_from_outside_the_subject_is_not_vouched_for():
    assert confidence(AGREED, graded(AGREED, 1), is_foreign=True) == 0.5


def test_memory_answers_alone_sooner_where_the_model_is_weak():
    strong, weak = record_with(0.99), record_with(0.5)
    assert is_sure(guess(0.8), weak, thrift=0.04)
    assert not is_sure(guess(0.8), strong, thrift=0.04)
    assert not is_sure(guess(1), weak, thrift=0)


def test_memory_overrules_only_a_weaker_model_and_never_in_doubt():
    strong, weak = record_with(0.99), record_with(0.6)
    assert judge(guess(0.8), says("b"), weak).values == {WHOLE: "a"}
    assert judge(guess(0.8), says("b"), strong).values == {WHOLE: "b"}
    assert judge(guess(1, doubt="negation"), says("b"), weak).values == {WHOLE: "b"}


@pytest.mark.parametrize(("labels", "values"), [("a b", ["a", "b"]), ("a ab", [["a"], ["a", "b"]])])
def test_guess_that_format_3_stored_is_the_classifiers_proposal(labels, values):
    scores = {"kernel": 0.5, "echo": 0.6, "linear": 0.7, "closeness": 0, "repeats": True}
    old = [{"labels": list(one), **scores} for one in labels.split()]
    read = Guess.model_validate({"nearest": 0.75, "candidates": old, "doubt": "amount"})
    [proposal] = read.by("classifier")
    assert [one.value for one in proposal.candidates] == values
    assert proposal.candidates[0].signals.keys() | proposal.rest.keys() == Classifier.prior.keys()
    assert (read.doubt, read.is_complete) == ("amount", True)
    assert Guess.model_validate_json(read.model_dump_json()) == read


def test_each_field_has_its_own_backers_and_identical_calls_are_one_witness():
    spec = TaskSpec(id="t", prompt="Ann, at 5", niche="n", form=AnswerForm(kind="json"))
    answer, other = '{"name": "Ann", "at": {"hour": 5}}', '{"name": "Ann", "at": {"hour": 17}}'
    attempts = {
        "a": Attempt(answer=answer, model="x", witness="same"),
        "b": Attempt(answer=answer, model="x", witness="same"),
        "c": Attempt(answer=other, model="y"),
    }
    work = Teamwork(team=tuple(attempts), structure="voting", answer=answer, attempts=attempts)
    team = team_answer(spec, work, answer, backers=("a", "b"))
    sides = {name: (one.backers, one.dissenters) for name, one in team.fields.items()}
    assert sides == {"name": (("x", "y"), ()), "at.hour": (("x",), ("y",))}
    assert (team.support.backers, team.support.dissenters) == (("x",), ("y",))


def test_audits_are_a_random_share_and_more_frequent_until_a_job_is_proven():
    for proven, share in ((True, 0.05), (False, 0.2)):
        drawn = fmean(is_audited(str(n), 0.05, proven=proven) for n in range(4000))
        assert drawn == pytest.approx(share, rel=0.2)


def test_successes_that_audits_bring_do_not_make_corrections_a_fair_sample():
    mixed = [LateGrade(10 * n, confirms=n % 2 == 0, audited=n % 2 == 0) for n in range(30)]
    assert not is_fair(mixed)
    assert is_fair([one._replace(audited=False) for one in mixed])


def test_long_text_is_cut_into_passages_that_leave_nothing_out():
    text = " ".join(f"word{n}" for n in range(2000))
    assert " ".join(passages(text)) == text
    assert max(map(len, passages(text))) <= PASSAGE_CHARACTERS


def test_of_cases_with_one_text_the_last_graded_holds_until_it_is_removed():
    cases = Cases(2)
    twins = [Case("new", Wording("Hi"), graded=2), Case("old", Wording("hi"))]
    cases.add(twins, np.eye(2, dtype=np.float32))
    assert [cases.cases[row].id for row in cases.in_use()] == ["new"]
    cases.remove("new")
    assert [cases.cases[row].id for row in cases.in_use()] == ["old"]


@pytest.mark.parametrize(
    ("text", "amounts"),
    [("1,200.50 for 3", (1200.5, 3)), ("0,5 kg", (0.5,)), ("dozens", (12,)), ("the one", ())],
)
def test_amounts_are_read_in_digits_and_words(text, amounts):
    assert Wording(text).amounts == amounts


def test_labels_are_choices_or_a_set_of_them_but_not_a_prompts_options():
    schema = {"type": "array", "items": {"enum": ["x", "y"]}, "uniqueItems": True}
    several = AnswerForm(kind="json", json_schema=schema)
    assert values_of('["y", "x"]', several) == {WHOLE: ["x", "y"]}
    assert values_of('["z"]', several) == {}
    assert not label_parts(AnswerForm(kind="choice", choices=("A", "B"), option_texts=("1", "2")))


@pytest.mark.parametrize("text", ["我的包裹晚了", "Mi paquete lleva tres semanas de retraso"])
def test_doctor_names_a_multilingual_embedder_for_tasks_in_another_language(text):
    english = ["Where is the parcel that I ordered?"] * 8
    assert judge_language(english).verdict == "ok"
    assert MULTILINGUAL in judge_language([*english, text]).detail
