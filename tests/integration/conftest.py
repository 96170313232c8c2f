import subprocess

import pytest
import redis.asyncio

from evomesh.bus.connection import Bus
from evomesh_launcher.install.programs import nats_server, redis_server
from tests.support.database import open_evidence
from tests.support.pools import free_port


@pytest.fixture(scope="session")
def store_port(tmp_path_factory):
    port, folder = free_port(), tmp_path_factory.mktemp("store")
    command = [redis_server(), "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        next(line for line in server.stdout if "Ready to accept" in line)
        yield port
        server.terminate()


@pytest.fixture
async def store(store_port):
    async with redis.asyncio.Redis(port=store_port, decode_responses=True) as client:
        await client.flushall()
        yield client


@pytest.fixture
async def bus(tmp_path):
    """The connection of `teams` to a broker of its own, which has no rules and no streams yet."""
    bus, port = Bus("teams"), str(free_port())
    command = [nats_server(), "-js", "-a", "127.0.0.1", "-p", port, "-sd", tmp_path]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
        try:
            await bus.client.connect(
                f"127.0.0.1:{port}", reconnect_time_wait=0.05, max_reconnect_attempts=-1
            )
            yield bus
            await bus.close()
        finally:
            server.kill()


@pytest.fixture
def evidence(tmp_path):
    with open_evidence(tmp_path) as opened:
        yield opened
