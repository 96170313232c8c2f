"""A retired agent's connection is closed just as the broker drops it and it starts to reconnect."""

import asyncio
import contextlib

import pytest

from evomesh.bus.connection import Bus
from evomesh.bus.nkeys import new_seed
from evomesh.config.tls import Tls

INFO = b'INFO {"server_id":"x","version":"2.15.1","max_payload":1000,"nonce":"abc"}\r\n'


@pytest.mark.parametrize("steps", range(20))
async def test_close_amid_a_reconnect_returns_and_leaves_nothing_running(steps):
    connections, knocked = [], asyncio.Event()

    async def admit_once(reader, writer):
        connections.append(writer)
        if writer is not connections[0]:
            knocked.set()
        writer.write(INFO)
        with contextlib.closing(writer), contextlib.suppress(ConnectionError):
            async for line in reader:
                if line.startswith(b"PING"):
                    welcome = writer is connections[0]
                    writer.write(b"PONG\r\n" if welcome else b"-ERR 'Authorization Violation'\r\n")

    async with await asyncio.start_server(admit_once, "127.0.0.1", 0) as server:
        bus = Bus("a01")
        await bus.connect(
            f"nats://127.0.0.1:{server.sockets[0].getsockname()[1]}", new_seed(), Tls()
        )
        connections[0].close()
        await knocked.wait()
        for _ in range(steps):
            await asyncio.sleep(0)
        await bus.close()
        reconnecting = [t for t in asyncio.all_tasks() if "reconnect" in t.get_coro().__name__]
        reconnecting = [task for task in reconnecting if task is not asyncio.current_task()]
        await asyncio.wait_for(asyncio.gather(*reconnecting, return_exceptions=True), 30)
    assert not bus.client.is_connected
