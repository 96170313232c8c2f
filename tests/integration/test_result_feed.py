"""What memory writes to the feed of results, and tasks' metadata."""

import time

import pytest

from evomesh.api.control import ToForget
from evomesh.backups import BackupHeader
from evomesh.errors import UserError
from evomesh.inputs.layout import Layout
from evomesh.inputs.reading import read_tasks
from evomesh.messages.learning import FaultyAgent
from evomesh.messages.monitoring import EASY_TASK
from evomesh.messages.requests import FeedQuery, ForgetRequest, Named
from evomesh.messages.work import Step
from evomesh.task import Task
from evomesh.validation import parse_task
from evomesh_memory.admin import rollback
from evomesh_memory.admin.backup.making import make_backup
from evomesh_memory.admin.backup.restoring import restore_backup
from evomesh_memory.database.schema import results
from evomesh_memory.database.transaction import Writer
from evomesh_memory.ledger.forgetting import erasing
from evomesh_memory.ledger.lessons.marking import mark_for_review
from evomesh_memory.ledger.result_feed import add_missing, read_feed
from evomesh_memory.ledger.tasks.expiry import expire
from evomesh_memory.ledger.tasks.finishing import store_results
from evomesh_memory.ledger.tasks.submitting import digest_of, retry_task
from tests.support.database import ROSTER, open_evidence
from tests.support.pools import until


@pytest.fixture(params=["sqlite", "postgresql"])
def evidence(request, tmp_path):
    url = request.getfixturevalue("new_database")() if request.param == "postgresql" else None
    with open_evidence(tmp_path / "home", database_url=url) as opened:
        yield opened


def entries(evidence, after=0):
    return evidence.read(read_feed, FeedQuery(tenant="default", after=after)).items


def feed(evidence, *fields, after=0):
    return [tuple(getattr(e.result, name) for name in fields) for e in entries(evidence, after)]


def forget(evidence, *ids):
    evidence.write(erasing.forget, ForgetRequest(tenant="default", wanted=ToForget(ids=ids)))


def test_each_change_is_one_entry_and_a_repeat_is_none(evidence):
    evidence.submit("open")
    evidence.write(store_results, [evidence.answer("a", metadata=0)])
    evidence.answer("b")
    evidence.tell("a", "y", batch="monday")
    evidence.write(rollback.roll_back_batch, Named(tenant="default", name="monday"), ROSTER)
    evidence.write(add_missing)
    assert feed(evidence, "id", "reward", "metadata") == [
        *(("a", None, 0), ("b", None, None), ("a", 0, 0), ("a", None, 0))
    ]
    evidence.tell("a", "x")
    cursor = entries(evidence)[-1].number
    evidence.tell("a", "x", batch="again")
    faulty = FaultyAgent.model_construct(agent="a", since=0, review_reason="Cut.", tenant=None)
    for _ in range(2):
        evidence.write(mark_for_review, faulty)
    assert feed(evidence, "id", "review_reason", after=cursor) == [("b", "Cut.")]


def test_a_drills_tasks_reach_no_reader(evidence):
    evidence.answer("drill-1", niche="drill", choices=EASY_TASK.choices, answer="vehicle")
    evidence.answer("drill-2", niche="drill")  # a user's, who has a niche of that name
    assert feed(evidence, "id") == [("drill-2",)]


def test_a_retry_keeps_the_metadata_and_forget_leaves_one_bare_entry(evidence):
    spec = evidence.submit("a", metadata={"for": "Quill"})
    evidence.write(store_results, [Step(spec=spec).failed("endpoint", "Down.")])
    again = evidence.write(retry_task, Named(tenant="default", name="a"), 0).spec
    evidence.write(store_results, [Step(spec=again).failed("endpoint", "Down.")])
    assert feed(evidence, "metadata") == [({"for": "Quill"},)] * 2
    assert "Quill" not in again.model_dump_json()
    cursor = entries(evidence)[-1].number
    evidence.submit("open")
    forget(evidence, "a", "open")
    fields = ("id", "status", "erased", "metadata", "error")
    bare = [(name, "failed", True, None, None) for name in ("a", "open")]
    assert sorted(feed(evidence, *fields)) == sorted(feed(evidence, *fields, after=cursor)) == bare
    evidence.database.settings = evidence.settings.model_copy(
        update={"retention": evidence.settings.retention.model_copy(update={"result_days": 0})}
    )
    until(lambda: not evidence.write(expire) and not entries(evidence))


@pytest.mark.parametrize("is_old", [False, True])
@pytest.mark.parametrize("was_used", [False, True])
def test_a_cursor_misses_nothing_across_a_restore(evidence, tmp_path, is_old, was_used):
    with open_evidence(tmp_path / "first") as first:
        first.answer("a")
        first.answer("b")
        if is_old:
            first.write(Writer.run, results.delete())
        backup = first.read(make_backup, BackupHeader(time=time.time(), roster=ROSTER, taught=0))
        first.answer("lost")
        old_cursor, own_cursor = entries(first)[-1].number, 0
    if was_used:
        evidence.answer("gone")
        forget(evidence, "gone")
        own_cursor = entries(evidence)[-1].number
    evidence.write(restore_backup, backup)
    evidence.answer("new")
    assert feed(evidence, "id", after=own_cursor) == [("a",), ("b",), ("new",)]
    assert ("new",) in feed(evidence, "id", after=old_cursor)


def test_metadata_is_bounded_and_no_part_of_a_digest():
    assert digest_of(Task(prompt="a", metadata=[1])) == digest_of(Task(prompt="a"))
    deep = 1
    for _ in range(33):
        deep = [deep]
    for bad in ("é" * 8192, deep, [float("inf")]):
        with pytest.raises(UserError, match="metadata"):
            parse_task({"prompt": "a", "metadata": bad})


def test_a_files_column_is_metadata_only_by_the_flag(tmp_path):
    (file := tmp_path / "a.csv").write_text('prompt,metadata\na,"{""n"": 1}"\nb,007\nc,\n')
    assert [row.task.metadata for row in read_tasks(file, {})] == [None] * 3
    rows = read_tasks(file, {}, Layout(metadata_column="Metadata"))
    assert [row.task.metadata for row in rows] == [{"n": 1}, "007", None]
