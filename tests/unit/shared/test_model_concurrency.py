import asyncio
import heapq

import pytest

from evomesh.llm.sending.concurrency import Slots, Throughput

CALL_SECONDS = 600


def simulate(server_slots, durations):
    """Sends calls as the limit allows. Gives the last limit, and the longest time to a reply."""
    throughput, now, longest = Throughput(64, CALL_SECONDS), 0.0, 0.0
    free_at, in_flight, waiting = [0.0] * server_slots, [], list(reversed(durations))
    while waiting:
        while waiting and throughput.in_flight < throughput.limit:
            ends = max(now, heapq.heappop(free_at)) + waiting.pop()
            heapq.heappush(free_at, ends)
            heapq.heappush(in_flight, (ends, now, throughput.in_flight == 0))
            throughput.count(1, now)
            longest = max(longest, ends - now)
        now, sent, lone = heapq.heappop(in_flight)
        throughput.note_reply(now - sent, now, lone=lone)
        throughput.count(-1, now)
    return throughput.limit, longest


@pytest.mark.parametrize("first", [20, 0.5])
def test_no_call_times_out_in_the_queue_of_a_server_with_one_slot(first):
    limit, longest = simulate(1, [first] + [20] * 300)
    assert limit <= 8
    assert longest < CALL_SECONDS


@pytest.mark.parametrize("seconds", [0.1, 20, 200, 400])
def test_server_with_many_slots_gets_all_that_the_settings_allow(seconds):
    assert simulate(1000, [seconds] * 900)[0] == 64


async def test_slot_goes_to_the_oldest_work_and_a_cancelled_call_keeps_none():
    slots, order = Slots(1, CALL_SECONDS), []

    async def call(since):
        async with slots.take(since):
            order.append(since)

    async with slots.take(0):
        calls = [asyncio.create_task(call(since)) for since in (4, 1, 3, 2)]
        await asyncio.sleep(0)
        calls[3].cancel()
    calls[1].cancel()  # after it was given the slot
    await asyncio.wait(calls)
    assert order == [3, 4]
    assert slots.throughput.in_flight == 0


def test_call_that_was_overtaken_is_not_taken_for_a_slow_model():
    throughput = Throughput(most=64, call_seconds=30)
    throughput.count(16, 0)
    for now in range(1, 17):  # one slot, and the call that was sent first is served last
        throughput.note_reply(now, now, lone=now == 16)
        throughput.count(-1, now)
    assert throughput.limit == 8


async def test_calls_that_run_out_of_time_one_after_another_do_not_flood_the_server():
    slots, sent = Slots(most=2, call_seconds=600), []
    slots.throughput.latency = 60

    async def call(number):
        async with slots.take(number):
            sent.append(number)
            await asyncio.Event().wait()

    for abandoned in [asyncio.create_task(call(number)) for number in range(10)]:
        await asyncio.sleep(0)
        abandoned.cancel()
        await asyncio.wait([abandoned])
    assert sent == [0, 1]


async def test_abandoned_call_frees_its_slot_when_its_reply_would_have_come():
    slots = Slots(most=1, call_seconds=600)
    slots.throughput.latency = 0.05
    with pytest.raises(TimeoutError):
        async with asyncio.timeout(0), slots.take(0):
            await asyncio.Event().wait()
    async with asyncio.timeout(30), slots.take(1):
        assert slots.throughput.in_flight == 1
