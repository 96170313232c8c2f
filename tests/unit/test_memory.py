from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evomesh.answers.spec.form import AnswerForm
from evomesh.api.lessons import Case, Record
from evomesh.config.method import MemorySettings
from evomesh.config.settings import Settings
from evomesh.lessons import make_lesson, origin_of, source_of
from evomesh.messages.work import Attempt
from evomesh.task import Turn
from evomesh_agents.memory import rules
from evomesh_agents.memory.choice_names import NearName
from evomesh_agents.memory.retrieval import Match, at_random, recollect
from tests.support.samples import graded, spec

CHOICE = spec(form=AnswerForm(kind="choice", choices=("x", "y")))


def lesson(prompt, answer="x", kind="correction", text="", **case):
    return make_lesson(
        kind,
        "sums",
        source_of(spec(prompt=prompt), ()),
        text,
        Case(prompt=prompt, answer=answer, **case),
    )


def test_experience_holds_the_right_answer_if_known_and_else_the_members_own():
    task = graded(1, own_rewards={"b": 0}, attempts={"b": Attempt(answer="5")})
    own = {member: (e.case.answer, e.case.right) for member, e in rules.experiences(task).items()}
    assert own == {"a": ("4", True), "b": ("5", False), "c": ("4", True)}
    assert {e.case.answer for e in rules.experiences(task.replace(correction="4")).values()} == {
        "4"
    }


def test_like_case_is_a_duplicate_only_if_it_has_the_same_answer_and_says_no_more():
    held = lesson("one")
    assert rules.adds_nothing_to(lesson("two"), held)
    assert not rules.adds_nothing_to(lesson("two", "y"), held)
    assert not rules.adds_nothing_to(lesson("two", kind="principle", text="Why."), held)


def test_new_answer_to_the_same_task_overrules_the_old_one():
    assert rules.overrules(lesson("one", "y"), lesson("one", "x"))
    assert rules.overrules(lesson("one", "x"), lesson("one", "x", right=False))
    assert not rules.overrules(lesson("one", "y", instruction="Negate."), lesson("one", "x"))


@given(st.lists(st.sampled_from("ecpa"), max_size=60), st.integers(1, 10))
def test_bucket_is_bounded_and_keeps_the_newest_and_the_operators(kinds, capacity):
    bucket = [f"{kind}{number}" for number, kind in enumerate(kinds)]
    kept = rules.within_capacity(bucket, capacity)
    assert len(kept) <= 2 * capacity + kinds.count("a")
    assert {one for one in bucket if one[0] == "a"} | set(bucket[-1:]) <= set(kept)


@pytest.mark.parametrize(
    ("earned", "expected", "harmful"),
    [(0, 2.9, False), (0, 3, True), (5, 10, False), (4, 10, True)],
)
def test_lesson_is_harmful_once_its_readers_earn_under_half_the_usual(earned, expected, harmful):
    record = Record(uses=10, earned=earned, expected=expected)
    assert rules.is_harmful("principle", record, MemorySettings()) is harmful
    assert not rules.is_harmful("added", record, MemorySettings())


def test_top_k_cases_are_shown_with_the_nearest_last_and_recall_takes_the_nearest():
    cases = [Match(lesson(f"case {n}", "yx"[n > 0]), 0.9 - n / 10) for n in range(5)]
    memory = recollect(CHOICE, cases, [], Settings())
    assert [case.prompt for case in memory.examples] == ["case 2", "case 1", "case 0"]
    assert memory.recalled == "y"


@pytest.mark.parametrize(
    "match",
    [
        Match(lesson("far"), 0.1),
        Match(lesson("wrong", right=False), 0.9),
        Match(lesson("other choices", "z"), 0.9),
        Match(lesson("other job", instruction="Negate."), 0.9),
    ],
)
def test_recall_passes_over_a_case_that_does_not_fit(match):
    assert recollect(CHOICE, [match], [], Settings(), NearName("y", 0.9)).recalled is None


@pytest.mark.parametrize(
    ("case", "name", "recalled"), [(0.4, 0.5, "y"), (0.5, 0.4, "x"), (0.7, 0.95, "x")]
)
def test_nearer_name_of_a_choice_beats_a_case_unless_the_case_is_close(case, name, recalled):
    cases = [Match(lesson("one", "x"), case)]
    assert recollect(CHOICE, cases, [], Settings(), NearName("y", name)).recalled == recalled


def test_random_retrieval_keeps_no_trace_of_nearness():
    nearest = [("near", 0.9), ("middling", 0.5), ("far", 0.1)]
    firsts = {at_random(nearest, Random(seed))[0] for seed in range(30)}
    assert firsts == {("near", 1), ("middling", 1), ("far", 1)}


def test_worked_answer_is_told_and_not_shown_so_that_the_model_still_reasons():
    memory = recollect(spec(), [Match(lesson("3 + 3?", "6", worked=True), 0.8)], [], Settings())
    assert (memory.examples, len(memory.notes)) == ((), 1)


@given(st.lists(st.integers(1, 2000), max_size=12))
def test_memory_never_takes_more_than_its_room_in_the_prompt(sizes):
    matches = [Match(lesson("p" * size, kind="principle", text="t" * size), 0.9) for size in sizes]
    memory = recollect(CHOICE, matches, matches, Settings())
    assert sum(map(len, memory.advice)) + sum(len(case.prompt) for case in memory.examples) <= 4000


def test_long_cases_do_not_crowd_a_principle_out():
    cases = [Match(lesson(envelope * 1300), 0.9) for envelope in "abc"]
    principle = Match(lesson("d", kind="principle", text="w" * 120), 0.9)
    assert recollect(CHOICE, cases, [principle], Settings()).advice == ("w" * 120,)


def test_other_words_on_a_like_case_are_no_duplicate():
    held = lesson("one", kind="principle", text="Greet in Welsh.")
    assert rules.adds_nothing_to(lesson("two", kind="principle", text="Greet in Welsh."), held)
    assert not rules.adds_nothing_to(lesson("two", kind="principle", text="Never shout."), held)


def test_tasks_of_two_homes_that_share_an_id_have_different_origins():
    assert origin_of(lesson("one").id) != origin_of(lesson("two").id)


def test_last_turn_of_a_conversation_is_neither_recalled_nor_a_source_for_recall():
    chat = CHOICE.replace(earlier_turns=(Turn(role="user", content="My card?"),))
    assert recollect(chat, [Match(lesson("2 + 2?"), 1)], [], Settings()).recalled is None
    case = rules.experiences(graded(correction="x", spec=chat))["a"]
    assert case.case.instruction == "user: My card?"
    assert recollect(CHOICE, [Match(case, 1)], [], Settings()).recalled is None
