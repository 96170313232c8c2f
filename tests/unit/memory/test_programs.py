import pytest

from evomesh.answers.spec.form import AnswerForm
from evomesh.api.lessons import ProgramTrial
from evomesh.messages.assessment import WHOLE
from evomesh_memory.advisor.cases.programs import Program, standings, tried
from evomesh_memory.advisor.cases.store import Case
from evomesh_memory.advisor.cases.wording import Wording

CASES = [Case(str(n), Wording(f"Text {n}"), {WHOLE: "yes"}) for n in range(30)]  # the newest first


def program(marks, seen=(), models=None):
    """Its marks are + for a right answer, - for a wrong one, and . where it abstains."""
    values = {"+": {WHOLE: "yes"}, "-": {WHOLE: "no"}, ".": {}}
    outputs = {str(n): values[mark] for n, mark in enumerate(marks)}
    return Program(marks, marks, ProgramTrial(models=models), frozenset(seen), outputs)


@pytest.mark.parametrize(
    ("marks", "models", "is_proven"),
    [
        ("+" * 8, None, True),
        ("+" * 7 + "." * 20, None, False),
        ("+++" + "." * 20, 0.1, True),
        ("+++" + "." * 20, 0.5, False),
        ("++++-" * 4, None, False),
        ("++++-" * 4, 0.4, True),
        ("++++-" * 4, 0.75, False),
        ("---" + "+" * 27, 0.4, False),  # the rule has changed
    ],
)
def test_program_answers_alone_only_on_its_record(marks, models, is_proven):
    assert standings([program(marks, models=models)], CASES)[0].is_proven is is_proven


def test_program_gets_no_credit_for_the_cases_it_was_written_from():
    trial = tried(program("++++-", seen=[f"Text {n}" for n in range(4)]), CASES, [])
    assert (trial.verdict, trial.right, trial.wrong, trial.abstained) == ("rejected", 0, 1, 25)


def test_faulty_program_is_kept_only_if_it_mends_a_case():
    rivals = standings([program("+++++++...")], CASES)
    assert not tried(program("++++++-..."), CASES, rivals).passed
    assert tried(program("++++++-+.."), CASES, rivals).passed


@pytest.mark.parametrize(
    ("returned", "values"), [("b", {WHOLE: "b"}), ("z", {}), (None, {}), ("", {}), ([1], {})]
)
def test_program_that_gives_no_choice_has_abstained(returned, values):
    assert program("").read(returned, AnswerForm(kind="choice", choices=("a", "b"))) == values
