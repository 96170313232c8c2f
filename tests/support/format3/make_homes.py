"""Has release 0.3 write the files in homes.tar.xz, on a scripted model.

    git worktree add ../released 2a1c73a && make -C ../released setup
    python -m tests.support.format3.make_homes ../released/.venv/bin/evomesh

Each home is what a power cut would have left while two tasks were open.
Beside it lies what the pool's API said, which the upgraded pool is held to.
"""

import json
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from tests.support import pools
from tests.support.format1.make_homes import anonymous
from tests.support.format3 import story
from tests.support.pools import Workplace, until
from tests.support.postgresql import running_server
from tests.support.scripted_model import ScriptedModel
from tests.support.tenants import as_tenant

# Redis holds the agents' public keys, so the secret that they are made from must stay too.
AGENT_SECRETS = ("secrets/agents/agent-secret", "secrets/lifecycle/agent-secret")
KEPT = ("format", "redis/appendonlydir", "jetstream", "memory", *AGENT_SECRETS)


def teach(pool):
    pool.post("/v1/cases", {"cases": [*story.TICKETS[:60], *story.ORDERS[:-2]], "batch": "first"})
    pool.snapshot("loaded")
    for number, ticket in enumerate(story.TICKETS[60:80]):
        pool.learn(**ticket, id=f"t{number}", tags=[f"customer-{number}"])
    for number in range(40):
        pool.learn(**story.a_sum(number), id=f"s{number}")
    pool.learn(**story.unanswered(story.TICKETS[80]), id="corrected", user="ann")
    pool.tell("corrected", reference="faults")
    pool.post("/v1/lessons", {"text": "Carry the one.", "niche": "sums"})
    as_tenant(pool, "acme").post("/v1/cases", {"cases": story.TICKETS[:3]})


def write_home(out, name, model, database_url=None):
    with tempfile.TemporaryDirectory() as folder:
        place = Workplace(folder, **{"database_url": database_url} if database_url else {})
        (place.folder / "evomesh.toml").write_text(story.settings_for(model))
        with place.up() as pool:
            teach(pool)
            said = {"learned": story.learned(pool)}
            said["results"] = {one["id"]: one for one in pool.get("/v1/tasks", limit=100)}
            if not database_url:
                (out / "export.json").write_bytes(pool.http.get("/v1/export").content)
                (out / "pool.backup").write_bytes(pool.http.get("/v1/backup").content)
            keep_busy(pool, out / name, database_url)
            pool.kill("memory")  # so that it fits anew, as it will after the upgrade
            until(pool.healthy)
            said["probes"] = [pool.solve(**probe) for probe in story.PROBES]
        (out / f"{name}.json").write_text(json.dumps(said))


def keep_busy(pool, kept, database_url):
    """Copies the home while one task waits for the grader, and another for its team."""
    pids = pool.pids()
    with pools.paused(pids["grader"]):
        pool.submit(**story.unanswered(story.a_sum(100)), id="answered")
        until(lambda: "answered: " in pool.log("structures"))
        with pools.paused(pids["structures"]):
            pool.submit(**story.unanswered(story.a_sum(102)), id="staffed")
            until(lambda: "staffed goes to" in pool.log("teams"))
            with pools.paused(pids["nats"], pids["redis"], pids["memory"]):
                for part in KEPT:
                    (kept / part).parent.mkdir(parents=True, exist_ok=True)
                    if (source := pool.place.home / part).exists():
                        (shutil.copytree if source.is_dir() else shutil.copy)(source, kept / part)
                if database_url:
                    dump = ["pg_dump", "--no-owner", "-f", kept.with_suffix(".sql"), database_url]
                    subprocess.run(dump, check=True)


def main(released_command):
    pools.EVOMESH[:] = [str(Path(released_command).resolve())]
    with tempfile.TemporaryDirectory() as out, ScriptedModel(story.reply, name=None) as model:
        write_home(Path(out), "sqlite", model)
        with running_server() as server:
            write_home(Path(out), "postgresql", model, server.new_database())
        with tarfile.open(story.ARCHIVE, "w:xz", preset=9) as archive:
            archive.add(out, ".", filter=anonymous)


if __name__ == "__main__":
    main(*sys.argv[1:])
