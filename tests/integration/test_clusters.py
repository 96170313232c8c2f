"""What memory gathers for a dream and its trial, on a real database."""

import json

from sqlalchemy import select

from evomesh.api.lessons import Trial
from evomesh.messages.dreams import ClusterQuery
from evomesh.messages.learning import Span, Teaching
from evomesh.messages.requests import Named
from evomesh.messages.work import Scores
from evomesh_memory.advisor.replays.clusters import find_cluster
from evomesh_memory.database.schema import grades, lessons
from evomesh_memory.database.transaction import Writer
from evomesh_memory.ledger.grades.feed import new_grades
from evomesh_memory.ledger.lessons.teaching import teach
from evomesh_memory.reports.lessons import delete_lesson

PROSE = {"choices": (), "grader": "exact"}


def near(number):
    """Any two of these have a cosine of 0.5."""
    return [1, *(place == number for place in range(30))]


def fail(evidence, numbers, **fields):
    for n in numbers:
        evidence.answer(f"t{n}", **{"reference": "y", "vector": near(n)} | fields)


def latest(evidence):
    return evidence.read(new_grades, Span(after=0)).grades[-1]


def cluster_of(evidence):
    evidence.read(evidence.index.catch_up)
    query = ClusterQuery(grade=latest(evidence).grade, agent="a")
    return next(iter(evidence.read(find_cluster, evidence.index, query).items), None)


def dream(evidence, verdict):
    first, *others = (mistake.grade for mistake in cluster_of(evidence).mistakes)
    lesson = Teaching(grade=first, kind="principle", text="Say y.", authors=("a",))
    lesson = lesson.replace(recipients=("a",), other_grades=others, trial=Trial(verdict=verdict))
    evidence.write(teach, lesson, None, {})


def test_dream_waits_for_three_like_mistakes_and_six_others(evidence):
    fail(evidence, range(8))
    fail(evidence, [20], vector=[0] * 30 + [1])  # unlike them
    fail(evidence, [21], prompt="T0", vector=near(0))  # a duplicate
    assert cluster_of(evidence) is None
    fail(evidence, [8])
    cluster = cluster_of(evidence)
    mistakes = {mistake.prompt.lower() for mistake in cluster.mistakes}
    asked = {case.spec.prompt.lower() for case in cluster.failures}
    assert (len(mistakes), mistakes | asked) == (3, {f"t{n}" for n in range(9)})
    assert len(cluster.failures) == 6


def test_failures_far_beyond_the_nearest_are_of_another_kind(evidence):
    fail(evidence, range(12))
    fail(evidence, [12], vector=[1, 0.8, *[0] * 28, 0.6])  # much nearer to t0 than to the rest
    assert cluster_of(evidence) is None


def test_reported_mistakes_alone_are_no_ground_for_a_trial(evidence):
    for number in range(30):
        evidence.answer(f"t{number}", vector=near(number))
    for number in range(0, 30, 3):
        evidence.tell(f"t{number}", "y")
    assert cluster_of(evidence) is None  # nothing could show what a lesson breaks


def test_trial_hides_the_case_its_duplicates_and_its_lessons(evidence):
    fail(evidence, range(9))
    dream(evidence, "passed")  # from t8, t7 and t6
    fail(evidence, [20], prompt="T7", vector=near(7))
    fail(evidence, range(9, 12))
    cluster = cluster_of(evidence)
    assert [mistake.prompt for mistake in cluster.mistakes] == ["t11", "t10", "t9"]
    uids = {one.answered.spec.id: one.answered.spec.case for one in all_grades(evidence)}
    for case in cluster.failures:
        shown, prompt = {one[1:] for one in case.lessons}, case.spec.prompt.lower()
        assert case.spec.case not in shown
        assert prompt != "t7" or shown.isdisjoint({uids["t7"], uids["t20"]})
        assert any(one[0] == "p" for one in case.lessons) == (prompt not in ("t6", "t7", "t8"))


def all_grades(evidence):
    return evidence.read(new_grades, Span(after=0)).grades


def test_mistakes_of_a_rejected_lesson_are_not_dreamt_about_again(evidence):
    fail(evidence, range(9))
    dream(evidence, "rejected")
    assert cluster_of(evidence) is None
    fail(evidence, [9])
    cluster = cluster_of(evidence)
    assert [mistake.prompt for mistake in cluster.mistakes] == ["t9", "t5", "t4"]
    assert [one.text for one in cluster.playbook.earlier] == ["Say y."]
    assert evidence.shown_to("a", near(8)).advice == ()


def delete_the_lesson(evidence):
    [uid] = evidence.read(lambda db: db.column(select(lessons.c.uid)))
    evidence.write(delete_lesson, Named(tenant="default", name=f"p{uid}"))


def test_deleted_dream_leaves_its_grades_and_is_not_dreamt_again(evidence):
    fail(evidence, range(9))
    dream(evidence, "passed")
    delete_the_lesson(evidence)
    fail(evidence, [9])
    assert len(all_grades(evidence)) == 10
    assert [mistake.prompt for mistake in cluster_of(evidence).mistakes] == ["t9", "t5", "t4"]


def test_no_dream_reads_a_deleted_comment(evidence):
    fail(evidence, range(9))
    grade, words = latest(evidence).grade, "Always say y."
    scores = Scores(reward=0, own_rewards=dict.fromkeys("abc", 0), correction="y", critique=words)
    evidence.write(Writer.update, grades, {grade: {"scores": scores}})
    comment = Teaching(grade=grade, kind="principle", text=words, recipients=None)
    evidence.write(teach, comment, None, {})
    assert cluster_of(evidence).mistakes[0].critique == words
    delete_the_lesson(evidence)
    assert cluster_of(evidence).mistakes[0].critique == ""


def test_failures_of_the_same_field_are_alike_and_only_that_field_is_shown(evidence):
    right = json.dumps({"day": "Monday", "seats": 2})
    for number in range(19):
        field = "seats" if number % 2 else "day"
        answer = json.dumps(json.loads(right) | {field: None})
        vector = [place == number for place in range(30)]
        fail(evidence, [number], answer=answer, reference=right, vector=vector, **PROSE)
        graded = latest(evidence)
        [scores] = evidence.read(
            lambda db, seq=graded.grade: db.column(
                select(grades.c.scores).where(grades.c.seq == seq)
            )
        )
        scores = scores.replace(fields={"day": True, "seats": True, field: False})
        evidence.write(Writer.update, grades, {graded.grade: {"scores": scores}})
    cluster = cluster_of(evidence)
    assert cluster.field == "day"
    assert [(one.wrong, one.right) for one in cluster.mistakes] == [("null", '"Monday"')] * 3
    assert {int(case.spec.prompt[1:]) % 2 for case in cluster.failures} == {0}


def test_open_answers_are_dreamt_about_and_tried_within_one_user(evidence):
    fail(evidence, range(9), user="ann", **PROSE)
    fail(evidence, range(9, 17), user="bo", **PROSE)
    fail(evidence, [17], **PROSE)
    assert cluster_of(evidence) is None
    fail(evidence, [18], user="bo", **PROSE)
    assert {case.spec.user for case in cluster_of(evidence).failures} == {"bo"}
    dream(evidence, "passed")
    readers = [evidence.shown_to("a", near(18), user=user, **PROSE) for user in ("bo", "ann", None)]
    assert [memory.advice for memory in readers] == [("Say y.",), (), ()]


def test_lesson_from_several_users_closed_tasks_is_for_closed_answers_only(evidence):
    for number in range(9):
        fail(evidence, [number], user=f"user {number}")
    dream(evidence, "passed")
    assert evidence.shown_to("a", near(8)).advice == ("Say y.",)
    assert evidence.read(lambda db: db.column(select(lessons.c.closed_only))) == [True]


def test_failing_tests_words_are_shown_only_with_the_same_task(evidence):
    fail(evidence, [0])
    verdict = Teaching(grade=latest(evidence).grade, kind="principle", text="f(0) raised.")
    evidence.write(teach, verdict.replace(recipients=("a",)), None, {})
    assert [evidence.shown_to("a", near(n)).advice for n in (0, 1)] == [("f(0) raised.",), ()]
