from pathlib import Path

import pytest

from evomesh.config.settings import Settings
from evomesh.task import Task
from evomesh_cli.resume import ResumableRun


@pytest.fixture
def a_pass(tmp_path):
    def make(file="tasks.csv", options="", fresh=False):
        return ResumableRun(Settings(home=tmp_path), Path(file), options, fresh=fresh)

    return make


def ids(one_pass, prompts):
    return [task.id for task in one_pass.begin(Task(prompt=prompt) for prompt in prompts)]


def test_identical_rows_are_separate_tasks_that_keep_their_ids(a_pass):
    first = ids(a_pass(), "aab")
    assert len(set(first)) == 3
    assert ids(a_pass(), "aab") == first


def test_only_the_edited_rows_of_a_file_are_new(a_pass):
    a, b, c = ids(a_pass(), "abc")
    added, *moved, edited = ids(a_pass(), "xcaB")
    assert moved == [c, a]
    assert {added, edited}.isdisjoint({a, b, c})


def test_pass_that_ended_or_is_begun_afresh_has_new_ids(a_pass):
    first = ids(a_pass(), "a")
    a_pass().end()
    second = ids(a_pass(), "a")
    assert first != second != ids(a_pass(fresh=True), "a")


def test_another_run_neither_shares_a_pass_nor_ends_it(a_pass):
    first = ids(a_pass(), "a")
    for other in (a_pass(file="other.csv"), a_pass(options="--grader f1")):
        assert ids(other, "a") != first
        other.end()
    assert ids(a_pass(), "a") == first


def test_row_keeps_its_own_id(a_pass):
    assert a_pass().begin([Task(id="mine", prompt="a")]) == [Task(id="mine", prompt="a")]
