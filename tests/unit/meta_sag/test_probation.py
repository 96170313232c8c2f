"""A probation that is called for twice costs the agent one strike."""

import asyncio
import time
from unittest.mock import AsyncMock, MagicMock

import pytest

from evomesh.config.settings import Settings
from evomesh.messages.monitoring import Investigation, Suspect
from evomesh.records import AgentStatus, Isolation
from evomesh_meta_sag.detection import investigations, triggers


def isolated(wait):
    isolation = Isolation(fault="errors", reason="Down.", since=0, next_try=time.time() + wait)
    return AgentStatus(state="isolated", isolation=isolation)


@pytest.fixture
def service(tmp_path):
    return MagicMock(settings=Settings(home=tmp_path), bus=AsyncMock())


async def test_probation_that_comes_again_waits_for_the_new_back_off(service, monkeypatch):
    monkeypatch.setattr(investigations, "tables", tables := AsyncMock())
    tables.AGENT_STATUSES.get.return_value = isolated(wait=600)
    examiner, reviewer = AsyncMock(), AsyncMock()
    investigator = investigations.Investigator(service, MagicMock(), examiner, reviewer)
    suspect = Suspect(kind="agent", name="a01", fault="errors", since=0)
    await investigator.carry_out(Investigation(trigger="probation", suspect=suspect))
    assert not examiner.mock_calls + reviewer.mock_calls


async def test_two_looks_at_the_statuses_take_an_agents_work_back_once(service, monkeypatch):
    async def slowly(*_):
        await asyncio.sleep(0)

    monkeypatch.setattr(triggers, "tables", tables := AsyncMock())
    tables.AGENT_STATUSES.all.return_value = {"a01": isolated(wait=600)}
    service.bus.enqueue.side_effect = slowly
    both = triggers.Triggers(service, *(MagicMock() for _ in range(4)))
    await asyncio.gather(both.follow_statuses(), both.follow_statuses())
    assert service.bus.enqueue.await_count == 1
