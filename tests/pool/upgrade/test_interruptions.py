"""An upgrade is killed at each of its stages, and goes on at the next start."""

import signal
import subprocess
import sys

import pytest

from tests.support.format1.checks import assert_knows, labels, seats
from tests.support.local_pool import LocalPool

# Runs the memory service, and kills its process as soon as the named function has returned.
KILLED_AFTER = """
import os, pkgutil, signal, sys
from evomesh_cli.commands.serve import serve
owner, name = pkgutil.resolve_name(sys.argv[1]), sys.argv[2]
step = getattr(owner, name)
setattr(owner, name, lambda *args: (step(*args), os.kill(os.getpid(), signal.SIGKILL)))
serve("memory")
"""
STAGES = (
    ("evomesh_memory.upgrade.storing", "store_snapshot"),  # within the transaction
    ("evomesh_memory.upgrade.home", "delete_files"),  # it is committed, and Redis holds it too
    ("redis:Redis", "unlink"),
)


class KilledPool(LocalPool):
    def start(self, *names):
        if "redis" in names:
            super().start("nats", "redis")
            for stage in STAGES:
                command = [sys.executable, "-c", KILLED_AFTER, *stage]
                done = subprocess.run(
                    command, cwd=self.place.folder, env=self.place.env, timeout=90
                )
                assert done.returncode == -signal.SIGKILL
        super().start(*(name for name in names if name not in ("nats", "redis")))


class TwinPool(LocalPool):
    def start(self, *names):
        super().start(*names, "memory-2")


def assert_upgraded_once(pool, said):
    pool.settle()
    assert seats(pool.get("/v1/agents")) == seats(said["agents"]) + 9  # the three that were open
    assert len(pool.get("/v1/snapshots")) == len(said["snapshots"])
    assert labels(pool)["t43"] == "shipping"
    pool.roll_back("late")
    assert_knows(pool, said["at_snapshots"]["late"])


@pytest.mark.slow
def test_an_upgrade_survives_a_kill_at_each_stage(old_home):
    pool, said = old_home("busy", KilledPool)
    with pool:
        assert_upgraded_once(pool, said)


@pytest.mark.slow
def test_two_replicas_upgrade_a_home_into_postgresql_once(old_home, new_database):
    pool, said = old_home("busy", TwinPool, database_url=new_database())
    with pool:
        assert_upgraded_once(pool, said)
