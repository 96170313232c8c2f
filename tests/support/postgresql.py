"""A real PostgreSQL server for the tests that need one."""

import contextlib
import itertools
import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psycopg
import pytest

from evomesh_launcher.ports import is_listening
from tests.support.pools import free_port, until

ROLE = "evomesh"


class Server:
    def __init__(self, programs, folder):
        self._programs, self._folder = programs, folder
        self._port, self._numbers = free_port(), itertools.count()
        self.password = secrets.token_hex(8)
        # PostgreSQL refuses to run as root.
        self._options = {"cwd": folder, "user": "nobody" if os.geteuid() == 0 else None}
        (folder / "password").write_text(self.password)
        if user := self._options["user"]:
            shutil.chown(folder, user)
        command = [programs / "initdb", "data", "-U", ROLE, "--pwfile=password", "--no-sync"]
        command += ["--auth=password", "--encoding=UTF8", "--locale=C.UTF-8"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, **self._options)

    def start(self):
        command = [self._programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-k", ""]
        with (self._folder / "log").open("a") as log:
            self._process = subprocess.Popen(
                [*command, "-p", str(self._port), "-F"], stderr=log, **self._options
            )

        def is_up():
            assert self._process.poll() is None, (self._folder / "log").read_text()
            with contextlib.suppress(psycopg.OperationalError), psycopg.connect(self._url()):
                return True

        until(is_up)

    def crash(self):
        """Ends it with no shutdown, so that its next start recovers from its log."""
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait()

    def new_database(self, options=""):
        name = f"pool{next(self._numbers)}"
        with psycopg.connect(self._url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} {options}")
        return self._url(name)

    @contextlib.contextmanager
    def pooled(self, url):
        """Gives the database's address behind PgBouncer, where all share one session."""
        if not (program := shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")):
            pytest.skip("PgBouncer is not installed (Debian: apt install pgbouncer)")
        port = free_port()
        (self._folder / "users").write_text(f'"{ROLE}" "{self.password}"')
        (self._folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self._port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_file = users\npool_mode = transaction\ndefault_pool_size = 1\n"
        )
        with subprocess.Popen([program, "-q", "pgbouncer.ini"], **self._options) as process:
            try:
                until(lambda: is_listening(port))
                yield url.replace(f":{self._port}/", f":{port}/")
            finally:
                process.kill()

    def _url(self, database="postgres"):
        return f"postgresql://{ROLE}:{self.password}@127.0.0.1:{self._port}/{database}"


@contextlib.contextmanager
def running_server():
    on_path = [Path(found).resolve()] if (found := shutil.which("initdb")) else []
    if not (known := [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), *on_path]):
        pytest.skip("PostgreSQL is not installed (Debian: apt install postgresql)")
    with tempfile.TemporaryDirectory() as folder:
        server = Server(known[0].parent, Path(folder))
        server.start()
        try:
            yield server
        finally:
            server.crash()
