import subprocess

import pytest
import redis.asyncio

from evomesh_launcher.install.programs import redis_server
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
