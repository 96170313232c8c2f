import pytest

from evomesh.admin.rollbacks import Rewind, is_undone
from evomesh.answers.spec.key import AnswerKey
from evomesh.errors import UserError
from evomesh.messages.learning import Verdict
from evomesh.records import PathRecord
from evomesh.task import Feedback
from evomesh_cli.inputs.feedback_file import read_feedback
from evomesh_cli.inputs.layout import Layout
from evomesh_grader.dossier import Dossier, revise
from evomesh_grader.fairness import Report, is_fair
from evomesh_teams.routing import amend_paths
from tests.support.samples import graded

KEY = AnswerKey(grader="math", references=("5",))
UNGRADED = Dossier(answered=graded().answered, own_key=None)


def verdict(given, **fields):
    return Verdict(task_id="t", given=given, **fields)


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
    reports = [Report(place, sign == "+") for place, sign in enumerate(answers) if sign != "."]
    assert is_fair(reports) == fair


def test_new_feedback_replaces_all_of_the_old():
    corrected = revise(UNGRADED, verdict(1, answer_key=KEY, comment="No."))
    replaced = revise(corrected, verdict(2, reward=1))
    assert (corrected.answer_key, corrected.comment, corrected.revision) == (KEY, "No.", 1)
    assert (replaced.answer_key, replaced.comment, replaced.revision) == (None, "", 2)


@pytest.mark.parametrize(
    ("later", "revision"),
    [
        pytest.param(verdict(3, reward=0), 1, id="the same again"),
        pytest.param(verdict(1, reward=1), 1, id="an older one, overtaken"),
        pytest.param(verdict(3, reward=1, silent=True), 1, id="silence"),
        pytest.param(verdict(3), 1, id="a request to grade again"),
        pytest.param(verdict(3, reward=0, rollbacks=1), 2, id="the same after a rollback"),
    ],
)
def test_only_news_makes_a_revision(later, revision):
    dossier = revise(revise(UNGRADED, verdict(2, reward=0)), later)
    assert (dossier.reward, dossier.revision) == (0, revision)


def test_correction_outranks_an_acceptance_by_silence_whenever_it_was_given():
    accepted = revise(UNGRADED, verdict(2, reward=1, silent=True))
    assert revise(accepted, verdict(1, reward=0)).reward == 0


def test_feedback_from_before_a_snapshot_outranks_held_feedback_that_a_rollback_dropped():
    held = revise(UNGRADED, verdict(2, reward=1, frozen=True))
    assert revise(held, verdict(1, reward=0, rollbacks=1)).reward == 0


def test_undoing_a_rollback_brings_back_what_it_undid_and_undoes_what_came_after():
    back, undo = Rewind(at=4, to=2), Rewind(at=6, to=3.9)
    assert [given for given in (1, 3, 5, 7) if is_undone(given, [back])] == [3]
    assert [given for given in (1, 3, 5, 7) if is_undone(given, [back, undo])] == [5]


def test_new_grade_takes_the_place_of_the_old_in_the_record_of_paths():
    record = PathRecord(asked=(1, 0, 1), recalled=(1, 0))
    assert amend_paths(record, graded(1), 0, 0) == PathRecord(asked=(1, 1, 1), recalled=(1,))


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
