from collections import namedtuple

import pytest

from evomesh.errors import UserError
from evomesh.inputs.layout import Layout
from evomesh.task import Feedback
from evomesh_cli.inputs.feedback_file import read_feedback
from evomesh_memory.ledger.grades.effective import precedence
from evomesh_memory.ledger.grades.fairness import LateGrade, is_fair


@pytest.mark.parametrize(
    ("answers", "fair"),
    [
        pytest.param("x...x....x..x", False, id="corrections alone"),
        pytest.param(
            "xxxxxxxxxxxxx", False, id="corrections alone, of a pool that is always wrong"
        ),
        pytest.param("x..x..+...x..x", False, id="mostly corrections"),
        pytest.param("+....x....+....+", True, id="spot checks"),
        pytest.param("xxxx+xxxxx+xx", True, id="every answer of a pool that is mostly wrong"),
    ],
)
def test_feedback_is_fair_if_it_shows_that_successes_get_reported(answers, fair):
    reports = [LateGrade(place, sign == "+") for place, sign in enumerate(answers) if sign != "."]
    assert is_fair(reports) == fair


def test_correction_outranks_an_acceptance_by_silence_whenever_it_was_given():
    Grade = namedtuple("Grade", "source given seq")
    grades = [Grade("feedback", 1, 3), Grade("silence", 3, 2), Grade("feedback", 2, 1)]
    assert max(grades, key=precedence) == grades[2]


def read(tmp_path, text, column=None, **layout):
    (tmp_path / "feedback.csv").write_text(text)
    return read_feedback(tmp_path / "feedback.csv", Layout(reference_column=column, **layout))


def test_file_gives_feedback_and_problems_by_line(tmp_path):
    file = read(tmp_path, "ID,answer,Fix,reward\nt1,a,b,\nt2,a,,\nt3,a,,7\n,a,b,\n", "fix")
    assert (file.rows, file.blank) == ({2: Feedback(id="t1", reference="b")}, 1)
    assert {line: problem.split(":")[0] for line, problem in file.problems.items()} == {
        4: "reward",
        5: "id",
    }


def test_file_is_read_in_the_encoding_that_is_named(tmp_path):
    (path := tmp_path / "feedback.csv").write_text("id,reference\nt1,доставка\n", "koi8-r")
    assert read_feedback(path, Layout(encoding="koi8-r")).rows[2].reference == "доставка"


def test_file_without_ids_says_so(tmp_path):
    assert "feedback needs 'id'" in read(tmp_path, "ticket,reference\n1,a\n").problems[1]


def test_pools_own_answers_are_never_taken_for_references(tmp_path):
    with pytest.raises(UserError, match="--reference-column"):
        read(tmp_path, "id,answer\nt1,billing\n")


def test_row_is_refused_unless_its_prompt_is_the_tasks_or_is_ignored(tmp_path):
    text = "id,Question,reward\nt1,'-2 +  2?,1\nt2,,1\n"
    file = read(tmp_path, text)
    file.check_prompt(2, "-2 + 2?\n")
    file.check_prompt(3, "Anything")
    read(tmp_path, text, ignored=("question",)).check_prompt(2, "Anything")
    read(tmp_path, text, "question").check_prompt(2, "Anything")  # it holds the references
    with pytest.raises(UserError, match="t1 has another prompt than the column 'Question'"):
        file.check_prompt(2, "-2 + 2? Or not?")


def test_advice_names_no_option_that_feedback_lacks(tmp_path):
    assert read(tmp_path, "id,reward\nt1,1\nreference,id\n").problems[3].endswith("one header")
