"""Runs the real `evomesh` command, and talks to a running pool as its users do."""

import contextlib
import itertools
import json
import os
import random
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx2
import nats
import psutil
import redis

from evomesh.config.paths import Ports
from evomesh_launcher.ports import is_listening

EVOMESH = [sys.executable, "-m", "evomesh_cli"]
# Below those that a pool picks for itself, and those that the system lends to any socket.
TEST_PORTS = range(12000, 20000)
START_SECONDS = 170  # for a pool of real processes, on a busy machine
_WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_WORKERS = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1))
WORKER_PORTS = range(8500, 12000)[_WORKER % 16 :: min(_WORKERS, 16)]

_claims = []
_pool_ports = itertools.cycle(random.sample(WORKER_PORTS, len(WORKER_PORTS)))


def free_port():
    """It stays free: holding its UDP twin keeps other test processes from picking it."""
    for port in TEST_PORTS:
        claim = socket.socket(type=socket.SOCK_DGRAM)
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            claim.bind(("127.0.0.1", port))
            _claims.append(claim)
            return port
        claim.close()
    raise AssertionError("no port is free")


def until(condition, seconds=60):
    """The condition's first true value. A costly one is asked less often, as it slows the pool."""
    asked, pause = time.monotonic(), 0.01
    deadline = asked + seconds
    while not (value := condition()):
        now = time.monotonic()
        assert now < deadline, "the condition never came true"
        time.sleep(pause := min(max(1.2 * pause, 2 * (now - asked)), 0.2))
        asked = time.monotonic()
    return value


def is_alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


@contextlib.contextmanager
def paused(*pids):
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        for pid in pids:
            os.kill(pid, signal.SIGCONT)


def assert_one_sentence(done, *words):
    assert done.returncode == 1
    assert len(done.stderr.strip().splitlines()) == 1, done.stderr
    assert all(word in done.stderr for word in words), done.stderr


class Workplace:
    """A user's working folder and environment."""

    def __init__(self, folder, model=None, **settings):
        self.folder = Path(folder)
        self.home = self.folder / ".evomesh"
        settings = {"dashboard": False} | settings
        self.env = os.environ | {f"EVOMESH_{k.upper()}": str(v) for k, v in settings.items()}
        if model:
            self.env |= {"OPENAI_BASE_URL": model.url, "EVOMESH_MODEL": model.name}

    def start(self, *arguments, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        command = [*EVOMESH, *map(str, arguments)]
        return subprocess.Popen(command, cwd=self.folder, env=self.env, text=True, **options)

    def call(self, *arguments):
        with self.start(*arguments) as process:
            try:
                printed = process.communicate()
            finally:
                process.kill()
        return subprocess.CompletedProcess(arguments, process.returncode, *printed)

    def output(self, *arguments):
        done = self.call(*arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def json(self, *arguments):
        return json.loads(self.output(*arguments, "--json"))

    def write_tasks(self, tasks, name="tasks.jsonl"):
        (self.folder / name).write_text("".join(json.dumps(task) + "\n" for task in tasks))
        return name

    def write_ports(self):
        """A pool picks any port that is free, so also one that another is about to listen on."""
        free = itertools.filterfalse(is_listening, _pool_ports)
        self.home.mkdir(mode=0o700, exist_ok=True)
        (self.home / "ports.json").write_text(
            json.dumps({n: next(free) for n in Ports.model_fields})
        )

    def processes(self):
        """Every live process that works in this folder."""
        return [
            process
            for process in psutil.process_iter(["cwd", "status"])
            if process.info["cwd"] and Path(process.info["cwd"]).is_relative_to(self.folder)
        ]

    @contextlib.contextmanager
    def up(self):
        port = free_port()
        if not (self.home / "ports.json").exists():
            self.write_ports()
        with (self.folder / "up.log").open("w+") as log:
            process = self.start("up", "--port", port, stdout=log, stderr=log)
            try:
                printed = Path(log.name).read_text
                until(lambda: "is ready" in printed() or process.poll() is not None, START_SECONDS)
                assert process.poll() is None, printed()
                pool = Pool(self, process, port)
                with pool.http:
                    yield pool
            finally:
                process.send_signal(signal.SIGINT)
                process.wait()


class Pool:
    def __init__(self, place, process, port):
        self.place, self.process = place, process
        self.http = httpx2.Client(
            base_url=f"http://127.0.0.1:{port}",
            headers={"Authorization": f"Bearer {(place.home / 'token').read_text()}"},
            timeout=90,
            trust_env=False,
            verify=False,  # it speaks plain HTTP, and loading certificates takes long
        )
        self.ports = json.loads((place.home / "ports.json").read_text())
        self.nats_url = f"nats://127.0.0.1:{self.ports['nats']}"

    def get(self, path, **query):
        return self.http.get(path, params=query).raise_for_status().json()

    def post(self, path, body=None, **query):
        return self.http.post(path, json=body, params=query).raise_for_status().json()

    def submit(self, prompt, **fields):
        return self.post("/v1/tasks", {"prompt": prompt, **fields})["id"]

    def result(self, task_id):
        return self.get(f"/v1/tasks/{task_id}", wait=80)

    def solve(self, prompt, **fields):
        return self.result(self.submit(prompt, **fields))

    def trace(self, task_id):
        return self.get(f"/v1/tasks/{task_id}/trace")

    def team_of(self, task_id):
        return until(lambda: self.get(f"/v1/tasks/{task_id}")["team"])

    def agents(self):
        return {agent["id"]: agent for agent in self.get("/v1/agents")}

    def living(self):
        return {name: a for name, a in self.agents().items() if a["state"] != "retired"}

    def learn(self, prompt, **fields):
        """Solves the task, and waits for all that it teaches."""
        result = self.result(
            self.post("/v1/tasks", {"prompt": prompt, **fields}, unhurried=True)["id"]
        )
        self.settle()
        return result

    def tell(self, task_id, **feedback):
        return self.post(f"/v1/tasks/{task_id}/feedback", feedback)

    def undo_last_feedback(self, task_id):
        number = self.get(f"/v1/tasks/{task_id}/details")["feedback"][0]["number"]
        self.http.delete(f"/v1/tasks/{task_id}/feedback/{number}").raise_for_status()

    def snapshot(self, name=None):
        return self.post("/v1/snapshots", {"name": name})["name"]

    def roll_back(self, name):
        """Returns the name of the snapshot that undoes it."""
        return self.post(f"/v1/snapshots/{name}/rollback")["undo"]["name"]

    def files_with(self, text):
        """Every file of the home that holds this text."""

        def has_it(file):
            with contextlib.suppress(FileNotFoundError):  # the servers delete and rename files
                return file.is_file() and text.encode() in file.read_bytes()

        folders = os.walk(self.place.home)
        return list(filter(has_it, (Path(at, name) for at, _, names in folders for name in names)))

    def edges(self):
        return {tuple(edge) for edge in self.get("/v1/topology")["edges"]}

    def settle(self, seconds=60):
        until(lambda: self.get("/v1/status")["backlog"] == 0, seconds)

    def healthy(self):
        with contextlib.suppress(httpx2.TransportError):
            return self.http.get("/healthz").status_code == 200

    def pids(self):
        return json.loads((self.place.home / "run" / "pids.json").read_text())

    def kill(self, name):
        """Returns once the launcher has started it again."""
        pid = self.pids()[name]
        os.kill(pid, signal.SIGKILL)
        until(lambda: self.pids()[name] != pid)

    def store(self, service):
        """Redis, with this service's rights."""
        password = self.secret(service, "store-password")
        port = self.ports["redis"]
        url = self.place.env.get("EVOMESH_REDIS_URL", f"redis://127.0.0.1:{port}")
        trust = {"ssl_ca_certs": self.place.env["EVOMESH_TLS__CA"]} if "rediss" in url else {}
        return redis.from_url(
            url, username=service, password=password, decode_responses=True, **trust
        )

    def log(self, name):
        return (self.place.home / "logs" / f"{name}.log").read_text()

    def secret(self, holder, name):
        return (self.place.home / "secrets" / holder / name).read_text()

    @contextlib.asynccontextmanager
    async def connect(self, seed, **options):
        """A plain nats-py connection. The broker's refusals gather in its `refusals`."""
        refusals = []

        async def on_error(error):
            refusals.append(str(error))

        client = await nats.connect(
            self.nats_url,
            nkeys_seed_str=seed,
            error_cb=on_error,
            allow_reconnect=False,
            connect_timeout=30,
            **options,
        )
        client.refusals = refusals
        try:
            yield client
        finally:
            await client.close()
