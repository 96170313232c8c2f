"""Redis, as evomesh configures it, replays its whole log after a restart."""

import contextlib
import subprocess

import pytest
import redis

from evomesh.config.paths import STORE_PASSWORD
from evomesh.config.settings import Settings
from evomesh.storage.store import ROSTER
from evomesh_launcher.home_setup import REDIS_FILE, set_up_home
from tests.support.other_servers import STORES, store_server
from tests.support.pools import free_port, until


class Store:
    def __init__(self, program, home):
        self.program, self.url = program, f"redis://127.0.0.1:{free_port()}"
        self.settings = Settings(home=home, redis_url=self.url, nats_url="nats://127.0.0.1:1")
        self.configure()

    def configure(self):
        set_up_home(self.settings, redis_host="127.0.0.1")

    @contextlib.contextmanager
    def running(self):
        folder = self.settings.folder
        password = folder.secret(ROSTER.writer, STORE_PASSWORD)
        client = redis.from_url(self.url, username=ROSTER.writer, password=password)

        def is_up():
            with contextlib.suppress(redis.ConnectionError):
                return client.ping()

        command = [self.program, REDIS_FILE]
        with subprocess.Popen(command, cwd=folder.redis, stdout=subprocess.DEVNULL) as server:
            try:
                until(is_up)
                yield client
            finally:
                client.close()
                server.kill()


@pytest.fixture(params=STORES)
def server(request, tmp_path):
    return Store(store_server(request.param), tmp_path)


def write_together(client, *names):
    with client.pipeline() as transaction:
        for name in names:
            transaction.set(ROSTER.key(name), name)
        transaction.execute()


def count(client, *names):
    return client.exists(*map(ROSTER.key, names))


def test_transactions_survive_a_restart_and_strangers_stay_out(server):
    with server.running() as client:
        write_together(client, "a", "b")
    with server.running() as client:
        assert count(client, "a", "b") == 2
        for login in ({}, {"username": "default", "password": "any"}):
            with (
                pytest.raises(redis.AuthenticationError),
                redis.from_url(server.url, **login) as no,
            ):
                no.get(ROSTER.key("a"))


def test_home_that_the_first_release_emptied_gets_back_what_its_log_holds(server):
    file = server.settings.folder.redis / REDIS_FILE
    file.write_text(file.read_text().replace("user default off ~* &* +@all", "user default off"))
    with server.running() as client:
        write_together(client, "a", "b")
    with server.running() as client:
        assert count(client, "a", "b") == 0
        write_together(client, "c", "d")
    server.configure()
    with server.running() as client:
        assert count(client, "a", "b", "c", "d") == 4
