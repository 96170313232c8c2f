"""Has release 0.1 write the homes in homes.tar.xz, on a scripted model.

    git worktree add ../released ac21592 && make -C ../released setup
    python -m tests.support.format1.make_homes ../released/.venv/bin/evomesh

Each home is what a power cut would have left of one pool at one moment, without its secrets.
Beside it lies what the pool's API said, which the upgraded pool is held to.
"""

import contextlib
import json
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

import httpx2

from tests.support import pools
from tests.support.format1.story import ARCHIVE, ORDER, SETTINGS, reply, ticket
from tests.support.pools import Workplace, until
from tests.support.scripted_model import ScriptedModel
from tests.support.scripts import Gate, models_toml

KEPT = ("format", "redis/appendonlydir", "jetstream", "snapshots")


class Story:
    def __init__(self, pool, model, out):
        self.pool, self.model, self.out = pool, model, out
        self.ids, self.at_snapshots = [], {}

    def tell(self):
        for moment in (self.idle, self.busy, self.frozen, self.rolling_back, self.forgetting):
            moment()

    def idle(self):
        pool = self.pool
        for number in range(10):
            self.learn(ticket(number))
        self.learn({"id": "sum", "prompt": "What is 2 + 3?", "reference": 5, "niche": "sums"})
        self.snapshot("early")
        for number in range(10, 30):
            self.learn(ticket(number))
        self.learn(ORDER)
        self.learn(ORDER | {"id": "unanswered", "prompt": "Order 8 is unreadable."})
        self.learn(ticket(30) | {"id": "failed", "prompt": "Nobody may ask this."})
        pool.post("/v1/lessons", {"text": "Refunds are billing.", "niche": "support"})
        for number in range(40, 49):
            self.learn(ticket(number, reference=None, structure="voting"))
        self.feedback("t40", reward=1)
        self.feedback("t41", reference="login", comment="Passwords are login.")
        self.learn(ticket(32))
        deleted = pool.get("/v1/lessons", search="t32", experiences=True)[0]["id"]
        pool.http.delete(f"/v1/lessons/{deleted}").raise_for_status()
        self.snapshot("late")
        self.learn(ticket(35, structure="voting"))
        self.feedback("t42", reward=1)
        before = self.knowledge()
        self.at_snapshots[pool.roll_back("late")] = before
        for task_id in ("t00", "t02", "t29"):
            self.expire(task_id)
        (self.out / "export.json").write_bytes(pool.http.get("/v1/export").content)
        self.keep("idle", self.facts())

    def busy(self):
        """A grade that teams has not counted, feedback that is not graded, and an open task."""
        pool, facts = self.pool, self.facts()
        sessions = pool.place.home / "jetstream/jetstream/$G/streams/watch_session"
        self.model.script = gate = Gate(reply)
        self.ids += ["t50", "t51"]
        pool.post("/v1/tasks", ticket(50, structure="voting"))
        until(lambda: gate.held)
        with self.paused("teams", "meta_sag"):
            gate.open()
            pool.result("t50")
            until(lambda: "t50 earns" in pool.log("grader"))
            until(lambda: any(b"t50" in file.read_bytes() for file in sessions.rglob("*.blk")))
            with self.paused("grader"):
                pool.tell("t43", reward=1)
                pool.post("/v1/tasks", ticket(51, structure="voting"))
                self.keep("busy", facts)
        pool.result("t51")
        pool.settle()

    def frozen(self):
        self.pool.post("/v1/freeze")
        self.learn(ticket(53, structure="voting"))
        self.feedback("t45", reward=1)
        self.feedback("t46", reference="shipping")
        self.expire("t46", dossier_too=False)
        self.keep("frozen", self.facts())
        self.pool.post("/v1/thaw")
        self.pool.settle()

    def rolling_back(self):
        facts = self.facts() | self.at_snapshots["early"]
        with self.interrupted("/v1/snapshots/early/rollback", None, "import:archive"):
            self.keep("rolling-back", facts)
        self.pool.roll_back(self.pool.get("/v1/snapshots")[-1]["name"])

    def forgetting(self):
        facts = self.facts()
        with self.interrupted("/v1/forget", {"tags": ["customer-1"]}, "control:forgetting"):
            self.keep("forgetting", facts)

    def learn(self, task):
        self.ids.append(task["id"])
        self.pool.learn(**task)

    def feedback(self, task_id, **feedback):
        self.pool.tell(task_id, **feedback)
        self.pool.settle()

    def snapshot(self, name):
        self.at_snapshots[self.pool.snapshot(name)] = self.knowledge()

    def expire(self, task_id, dossier_too=True):
        """Brings forward the day on which Redis drops the task's record."""
        self.ids.remove(task_id)
        for service, keys in {
            "gateway": ["task:record", "answer-key"],
            "structures": ["trace:entries", "trace:started"],
            "grader": ["grade"] * dossier_too,
        }.items():
            with self.pool.store(service) as store:
                for key in keys:
                    store.expire(f"{key}:{task_id}", 0)

    def knowledge(self):
        pool = self.pool
        return {
            "agents": pool.get("/v1/agents"),
            "lessons": pool.get("/v1/lessons", experiences=True),
        }

    def facts(self):
        pool = self.pool
        return self.knowledge() | {
            "results": {one: pool.result(one) for one in self.ids},
            "traces": {one: pool.trace(one) for one in ("t05", "t40")},
            "status": {k: v for k, v in pool.get("/v1/status").items() if k != "services"},
            "snapshots": pool.get("/v1/snapshots"),
            "at_snapshots": self.at_snapshots,
        }

    def keep(self, name, facts):
        (self.out / name).mkdir()
        (self.out / f"{name}.json").write_text(json.dumps(facts))
        with self.paused("nats", "redis"):
            for part in KEPT:
                source = self.pool.place.home / part
                (shutil.copytree if source.is_dir() else shutil.copy)(
                    source, self.out / name / part
                )

    @contextlib.contextmanager
    def interrupted(self, path, body, order_key):
        """Holds an order up half way, at the service that kept the lessons."""
        with self.pool.store("gateway") as store:
            with self.paused("agents"):
                with contextlib.suppress(httpx2.TimeoutException):
                    self.pool.http.post(path, json=body, timeout=3)
                until(lambda: store.exists(order_key))
                yield
            until(lambda: not store.exists(order_key))

    def paused(self, *names):
        return pools.paused(*(self.pool.pids()[name] for name in names))


def anonymous(entry):
    entry.uid = entry.gid = entry.mtime = 0
    entry.uname = entry.gname = ""
    return entry


def main(released_command):
    pools.EVOMESH[:] = [str(Path(released_command).resolve())]
    with tempfile.TemporaryDirectory() as scratch, ScriptedModel(reply) as model:
        place, out = Workplace(scratch), Path(scratch, "out")
        embedding = f'embedding = {{model = "words", base_url = "{model.url}"}}\n'
        settings = SETTINGS + embedding + models_toml(model.url, scripted=5)
        (place.folder / "evomesh.toml").write_text(settings)
        out.mkdir()
        with place.up() as pool:
            Story(pool, model, out).tell()
        with tarfile.open(ARCHIVE, "w:xz", preset=9) as archive:
            archive.add(out, ".", filter=anonymous)


if __name__ == "__main__":
    main(*sys.argv[1:])
