from types import SimpleNamespace

import pytest

from evomesh.config.limits import Limits
from evomesh.config.settings import Settings
from evomesh.errors import TooLarge
from evomesh.task import Result, Turn
from evomesh_gateway.tasks.record import TaskRecord
from evomesh_gateway.tasks.service import TaskService
from evomesh_gateway.tasks.store import Load, Reading
from tests.support.samples import spec

LONG = "word " * 1000


@pytest.mark.parametrize(
    "setting", [{"instruction": LONG}, {"earlier_turns": (Turn(role="user", content=LONG),)}]
)
async def test_retried_task_is_sized_by_all_that_its_team_reads(tmp_path, setting):
    failed = Result(id="t", status="failed")
    record = TaskRecord(digest="", spec=spec(**setting), grader=None, result=failed)

    async def read_for_submission(_):
        return Reading(None, record, Load(0, []))

    settings = Settings(home=tmp_path, limits=Limits(task_tokens=1000))
    task_service = TaskService(
        SimpleNamespace(name="gateway", settings=settings, redis=None, bus=None), None
    )
    task_service.tasks = SimpleNamespace(read_for_submission=read_for_submission)
    with pytest.raises(TooLarge):
        await task_service.retry("t")
