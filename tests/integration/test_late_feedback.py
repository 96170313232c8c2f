"""Feedback across rollbacks, freezes and changes of model: real handlers and Redis, and no bus."""

import time
from unittest.mock import AsyncMock, Mock

import pytest

from evomesh.admin.rollbacks import REWINDS_KEY, Rewind
from evomesh.answers.spec.form import AnswerForm
from evomesh.answers.spec.key import AnswerKey
from evomesh.api.agents import Milestone
from evomesh.bus import subjects
from evomesh.config.settings import Settings
from evomesh.errors import UserError
from evomesh.messages.graph import Lease
from evomesh.messages.learning import Verdict
from evomesh.messages.monitoring import Candidate
from evomesh.messages.work import Attempt, Teamed
from evomesh.records import Agent, Operation
from evomesh.storage.flags import FROZEN_KEY, forgotten_key
from evomesh.storage.store import GRADES
from evomesh.storage.tables import AGENTS, PROFILES
from evomesh.task import Result
from evomesh_gateway.tasks.feedback import FeedbackPost
from evomesh_gateway.tasks.record import TaskRecord
from evomesh_gateway.tasks.store import SILENT_KEY
from evomesh_grader.service import Grader
from evomesh_meta_sag.detection.triggers import Watch
from evomesh_structures.service import TaskRunner
from evomesh_teams.store import TeamStore
from tests.support.samples import graded, spec


@pytest.fixture
def service(store):
    return Mock(redis=store, bus=AsyncMock(), settings=Settings(feedback={"accept_after_days": 1}))


@pytest.fixture
async def grader(service):
    grader = Grader(service, judge=None)
    await grader.on_answer(graded().answered)
    return grader


def sent(service, queue):
    """Since the last look."""
    calls = service.bus.enqueue.call_args_list
    service.bus.reset_mock()
    return [call.args[1] for call in calls if call.args[0] is queue]


async def roll_back(store, to):
    await store.rpush(REWINDS_KEY, Rewind(at=time.time(), to=to).model_dump_json())


@pytest.mark.parametrize("later", [{"reward": 1, "silent": True}, {}], ids=["silence", "regrade"])
async def test_correction_that_a_rollback_undid_does_not_come_back(service, grader, later):
    await grader.on_feedback(Verdict(task_id="t", reward=0, given=2))
    assert [one.frozen for one in sent(service, subjects.GRADED)] == [False]
    await roll_back(service.redis, to=1)
    await grader.on_feedback(Verdict(task_id="t", rollbacks=1, **later))
    assert all(one.frozen for one in sent(service, subjects.GRADED))


async def test_regrade_teaches_nothing_while_frozen(service, grader):
    await grader.on_feedback(Verdict(task_id="t", reward=1))
    await service.redis.set(FROZEN_KEY, 1)
    await grader.on_feedback(Verdict(task_id="t"))
    assert [one.frozen for one in sent(service, subjects.GRADED)] == [False, True]


async def test_corrections_from_before_a_snapshot_still_wait_to_be_counted(service, grader):
    async def counted_by(task_id, **fields):
        await grader.on_feedback(Verdict(task_id=task_id, **fields))
        return {one.answered.spec.id for one in sent(service, subjects.GRADED) if one.counts}

    for task_id in "uvw":
        await grader.on_answer(graded(spec=spec(id=task_id)).answered)
    assert await counted_by("t", reward=0, given=1) == set()
    assert await counted_by("u", reward=0, given=3) == set()
    assert await counted_by("v", reward=1, given=4) == {"t", "u", "v"}
    await roll_back(service.redis, to=2)
    assert await counted_by("w", reward=1, rollbacks=1) == {"t", "w"}


async def test_grade_that_fails_leaves_newer_feedback_alone(service, grader):
    async def fail_once_overtaken(*_, **__):
        await grader.on_feedback(Verdict(task_id="t", reward=1))
        raise UserError("The grader is away.")

    replica = Grader(service, judge=None)
    replica._grade_one = fail_once_overtaken
    key = AnswerKey(grader="math", references=("5",))
    await replica.on_feedback(Verdict(task_id="t", answer_key=key))
    await grader.on_feedback(Verdict(task_id="t"))
    assert [(one.revision, one.reward) for one in sent(service, subjects.GRADED)] == [(2, 1)] * 2


async def test_examination_is_marked_against_an_accepted_extraction(grader):
    task = spec(id="j", form=AnswerForm(kind="json"))
    await grader.on_answer(graded(spec=task, answer='{"n": 1, "note": "a"}').answered)
    await grader.on_feedback(Verdict(task_id="j", reward=1))
    for answer, reward in (('{"n": 1, "note": "b"}', 1), ('{"n": 2, "note": "a"}', 0)):
        assert (await grader.on_candidate(Candidate(task_id="j", answer=answer))).reward == reward


@pytest.mark.parametrize("rolled_back", [False, True])
async def test_acceptance_lasts_until_the_thaw_unless_rolled_back(service, grader, rolled_back):
    async def deliver():
        [verdict] = sent(service, subjects.VERDICT)
        await grader.on_feedback(verdict)
        [grade] = sent(service, subjects.GRADED)
        return grade.frozen, await store.ttl(GRADES.key("t")) > 0

    store, post = service.redis, FeedbackPost(service)
    record = TaskRecord(digest="", spec=spec(), grader=None, result=Result(id="t", status="done"))
    await store.mset({FROZEN_KEY: 1, "task:record:t": record.model_dump_json()})
    await store.zadd(SILENT_KEY, {"t": 0})
    await post.accept_silent()
    assert await deliver() == (True, False)
    if rolled_back:
        await roll_back(store, to=1)
    await store.delete(FROZEN_KEY)
    await post.send_held()
    assert await deliver() == (rolled_back, True)


@pytest.mark.parametrize("frozen", [False, True])
async def test_marks_do_not_run_out_while_feedback_is_held(service, store, frozen):
    service.settings = Settings(frozen=frozen)
    records = TeamStore(store, service.settings)
    await records.learn(graded())
    [mark] = await store.keys("*credited*")
    await store.expire(mark, 1000)
    await FeedbackPost(service).send(Verdict(task_id="t", reward=0), spec())
    await records.marks.renew_held(store)
    assert (await store.ttl(mark) > 1000) == frozen


async def test_old_models_answers_say_nothing_of_the_new_one(service):
    def all_right(**fields):
        attempts = dict.fromkeys("abc", Attempt(answer="4"))
        return graded(1, dict.fromkeys("abc", 1), spec=spec(**fields), attempts=attempts)

    store, old = service.redis, all_right(submitted=1)
    records, examiner = TeamStore(store, service.settings), Mock()
    lineage = (Milestone(operator="remodel", at_task=0),)
    await AGENTS.write(store, {"a": Agent(id="a", model="m", lineage=lineage)})
    await records.hand_down(Operation(id="a", operator="remodel", agent="a"))
    new = all_right(id="new")
    for grade in (new, old, old.replace(revision=1, reward=0)):
        await records.learn(grade)
        await Watch(service, Mock(), examiner, Mock()).on_graded(grade)
    assert [one.niches["sums"].tasks for one in (await PROFILES.all(store)).values()] == [1, 2, 2]
    assert [call.args[0] for call in examiner.keep_graded.call_args_list] == [new]


async def test_forgotten_task_that_has_a_team_is_dropped(service):
    dispatcher = Mock(lease_for=lambda team, _: Lease(members=team, edges=(), expires=0))
    await service.redis.set(forgotten_key("t"), 1)
    await TaskRunner(service, dispatcher, Mock()).on_team(
        Teamed(spec=spec(), team=("a",), path="solo")
    )
    assert dispatcher.run_session.mock_calls == service.bus.mock_calls == []
