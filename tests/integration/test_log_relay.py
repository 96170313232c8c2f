import asyncio
import json
import logging

from evomesh.bus import subjects
from evomesh.messages.admin import Ping
from evomesh.runtime import log_relay


async def test_lines_go_to_the_bus_only_while_someone_watches(bus, monkeypatch):
    lines, log = await bus.client.subscribe(subjects.LOG.at(bus.name)), logging.getLogger("any")
    relay = log_relay.LogRelay(bus)
    running = asyncio.create_task(relay.run())
    await asyncio.sleep(0)
    log.error("before")
    for lapse, message in ((60, "watched"), (0, "lapsed"), (60, "watched again")):
        monkeypatch.setattr(log_relay, "LAPSE_SECONDS", lapse)
        await relay.on_watcher(Ping(), "teams")
        log.error(message)
    sent = [json.loads((await lines.next_msg(30)).data)["message"] for _ in range(2)]
    running.cancel()
    assert sent == ["watched", "watched again"]
