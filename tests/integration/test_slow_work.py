import asyncio
import subprocess

from evomesh.bus import consumer, subjects
from evomesh.bus.connection import Bus
from evomesh.config.settings import Settings
from evomesh.messages.work import Accepted
from evomesh_gateway.nats import backlog, streams
from evomesh_launcher.install import programs
from tests.support.pools import free_port
from tests.support.samples import spec

ACK_WAIT_SECONDS = 1


async def test_work_that_takes_three_times_the_ack_wait_is_done_once(tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "ACK_WAIT_SECONDS", ACK_WAIT_SECONDS)
    monkeypatch.setattr(consumer, "RENEW_SECONDS", ACK_WAIT_SECONDS / 10)
    bus, port, deliveries = Bus("teams"), str(free_port()), []

    async def work(message):
        deliveries.append(message)
        await asyncio.sleep(3 * ACK_WAIT_SECONDS)

    command = [programs.nats_server(), "-js", "-a", "127.0.0.1", "-p", port, "-sd", tmp_path]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
        try:
            await bus.client.connect(
                f"127.0.0.1:{port}", reconnect_time_wait=0.05, max_reconnect_attempts=-1
            )
            await streams.declare_streams(bus.jetstream, Settings())
            working = asyncio.create_task(
                consumer.Consumer(bus, subjects.ACCEPTED, work, None).run(4)
            )
            await bus.enqueue(subjects.ACCEPTED, Accepted(spec=spec()), "once")
            await backlog.wait_for_chain(bus.jetstream, [(subjects.ACCEPTED, "teams")])
            working.cancel()
            await bus.close()
        finally:
            server.kill()
    assert len(deliveries) == 1
