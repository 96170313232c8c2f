"""Views whose replies come in an awkward order, with no browser and no pool."""

import asyncio
from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest
from nicegui import ui
from nicegui.events import GenericEventArguments
from nicegui.testing.user_simulation import user_simulation

from evomesh.errors import Unavailable
from evomesh.task import Result
from evomesh_dashboard.address import Address
from evomesh_dashboard.controls import Picker, _in_turn
from evomesh_dashboard.live import live
from evomesh_dashboard.views.job import JobView
from evomesh_dashboard.views.review import ReviewView


@pytest.fixture
async def tab():
    async with user_simulation(lambda: None) as user:
        yield await user.open("/")


@pytest.fixture
def gateway():
    api = AsyncMock(**{"job.side_effect": Unavailable("Down."), "cases.side_effect": Unavailable()})
    return SimpleNamespace(api=api, is_admin=True, caller=None, runs={})


async def test_final_answer_stays_through_further_refreshes(tab, gateway):
    gateway.api.submit.return_value = Result(id="t", status="running")
    gateway.api.result.return_value = Result(id="t", status="done", answer="billing")
    with tab:
        view = JobView(gateway, Address("jobs", "triage", {}, 1))
        view._message.value = "The invoice is too high."
        await view._try()
    assert all("billing" in shown for shown in [await view._describe_answer() for _ in range(3)])


async def test_refresh_asked_for_during_another_follows_it_and_ends_with_the_view(tab):
    calls = asyncio.Queue()

    async def describe():
        calls.put_nowait(reply := asyncio.Future())
        return await reply

    with tab, ui.element() as view:
        refresh = live(3600, describe)
    first = await calls.get()
    refresh()
    first.set_result("old")
    second = await calls.get()
    view.clear()
    await asyncio.wait([second])
    assert second.cancelled()


async def test_press_waits_for_another_and_only_a_repeat_is_dropped(tab):
    handled = []

    async def act(event):
        await asyncio.sleep(0)
        handled.append(event.args)

    handle = _in_turn(act)
    presses = ("isolate", "isolate", "close")
    await asyncio.gather(
        *(handle(GenericEventArguments(sender=tab.layout, client=tab, args=one)) for one in presses)
    )
    assert handled == ["isolate", "close"]


async def test_list_takes_no_typing_until_it_has_options(tab):
    with tab:
        picker = Picker("Agent")
    assert not picker.enabled
    picker.offer(["a01"])
    assert picker.enabled


async def test_queue_of_the_niche_before_is_not_kept(tab, gateway):
    calls = asyncio.Queue()

    async def review_queue(wanted):
        calls.put_nowait((wanted.niche, reply := asyncio.Future()))
        return await reply

    gateway.api.review_queue = review_queue
    with tab:
        view = ReviewView(gateway, Address("review", "", {"niche": "old"}, 1))
    niche, reply = await calls.get()
    with tab:
        view._niche.value = None
    reply.set_result(SimpleNamespace(tasks=["of the old niche"], waiting={}))
    assert (niche, (await asyncio.wait_for(calls.get(), 30))[0]) == ("old", None)
