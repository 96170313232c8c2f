import asyncio
import contextlib
import signal

import pytest

from evomesh_launcher import interrupts


@pytest.mark.timeout(60)
@pytest.mark.parametrize("swallowed", [0, 2])
def test_signal_stops_work_that_swallows_it_and_spares_its_cleanup(monkeypatch, swallowed):
    monkeypatch.setattr(interrupts, "INSIST_SECONDS", 0.001)
    cleaned = []

    async def work():
        try:
            signal.raise_signal(signal.SIGTERM)
            for _ in range(swallowed):
                with contextlib.suppress(asyncio.CancelledError):
                    await asyncio.Event().wait()
            await asyncio.Event().wait()
        finally:
            signal.raise_signal(signal.SIGINT)
            for step in range(3):
                await asyncio.sleep(0.002)
                cleaned.append(step)

    with pytest.raises(KeyboardInterrupt):
        interrupts.run_until_stopped(work())
    assert cleaned == [0, 1, 2]
