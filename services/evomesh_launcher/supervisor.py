"""Runs processes, starts again any that die or hang, and leaves none behind."""

import asyncio
import contextlib
import json
import os
import shutil
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from evomesh.api.status import LogLine
from evomesh.config.paths import Home
from evomesh.errors import UserError
from evomesh.hosting.process_group import ProcessGroup
from evomesh.local_files.atomic import write_atomically
from evomesh.local_files.cache_dir import announce
from evomesh_launcher.heartbeats import Heartbeats

STOP_SECONDS = 5
RESTART_SECONDS = 2
CHECK_SECONDS = 3
FULL_BYTES = 4 * 1024 * 1024
ROOMY_BYTES = 128 * FULL_BYTES
LOG_BYTES = 16 * 1024 * 1024


@dataclass(frozen=True)
class Program:
    name: str
    command: Sequence[str | Path]
    folder: Path | None = None


class Supervisor:
    def __init__(self, home: Home, environment: Mapping[str, str]) -> None:
        self.look_now = asyncio.Event()
        self._home = home
        self._environment = environment
        self._disk_was_full = False
        self._next_start: dict[str, float] = {}
        home.logs.mkdir(exist_ok=True)
        self._group = ProcessGroup()
        self._running: dict[str, tuple[Program, subprocess.Popen[bytes]]] = {}

    def start(self, program: Program) -> subprocess.Popen[bytes]:
        self._home.heartbeat_file(program.name).unlink(missing_ok=True)
        with self._log_of(program.name).open("ab") as log:
            process = subprocess.Popen(
                program.command,
                cwd=program.folder,
                env={**self._environment, "EVOMESH_PROCESS": program.name},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                process_group=self._group.id,
            )
        self._running[program.name] = (program, process)
        self.write_pids()
        return process

    def write_pids(self) -> None:
        pids = {name: process.pid for name, (_, process) in self._running.items()}
        write_atomically(self._home.pids_file, json.dumps(pids))

    def require_alive(self) -> None:
        for name, (_, process) in self._running.items():
            if process.poll() is not None:
                raise failed_start(name, self._log_of(name))

    async def keep_alive(self, hang_seconds: float) -> None:
        """Starts again each process that ends, and ends each whose heartbeat has stopped."""
        heartbeats = Heartbeats(self._home, hang_seconds)
        while True:
            self.look_now.clear()
            is_calm = self.revive_broker()
            for log in self._home.logs.glob("*.log"):
                _trim(log)
            for name, (program, process) in list(self._running.items()):
                if process.poll() is not None:
                    self._start_again(program, process.returncode)
                    is_calm = False
                elif heartbeats.has_stopped(name):
                    announce(f"{name} hangs; ending it.")
                    process.kill()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(CHECK_SECONDS if is_calm else 0.2):
                    await self.look_now.wait()

    def revive_broker(self) -> bool:
        """Ends a nats-server that lost its streams to a full disk. True if there is much room."""
        free = shutil.disk_usage(self._home.root).free
        if free < FULL_BYTES:
            self._disk_was_full = True
        elif self._disk_was_full and free > 2 * FULL_BYTES:
            self._disk_was_full = False
            if "nats" in self._running:
                self._running["nats"][1].kill()
        return free > ROOMY_BYTES

    def stop(self, last: Sequence[str], seconds: float = STOP_SECONDS) -> None:
        """Stops every process. Those named go last, so that the others can hand back their work."""
        try:
            for stage in ([name for name in self._running if name not in last], last):
                processes = [self._running[name][1] for name in stage if name in self._running]
                for process in processes:
                    process.terminate()
                deadline = time.monotonic() + seconds
                for process in processes:
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        process.wait(max(0, deadline - time.monotonic()))
        finally:
            self._group.kill()
        for _, process in self._running.values():
            process.wait()
        self._home.pids_file.unlink(missing_ok=True)
        for name in self._running:
            self._home.target_file(name).unlink(missing_ok=True)

    def _start_again(self, program: Program, status: int) -> None:
        if time.monotonic() > self._next_start.get(program.name, 0):
            self._next_start[program.name] = time.monotonic() + RESTART_SECONDS
            with contextlib.suppress(OSError):  # a full disk: it is tried again
                self.start(program)
                announce(f"{program.name} stopped with status {status}; starting it again.")

    def _log_of(self, name: str) -> Path:
        return self._home.logs / f"{name}.log"


def failed_start(name: str, log: Path) -> UserError:
    last_words = log.read_text("utf-8", "replace").strip().rpartition("\n")[2]
    with contextlib.suppress(ValueError):  # NATS, Redis and Python write plain text
        last_words = LogLine.model_validate_json(last_words).message
    return UserError(f"{name} stopped while starting ({last_words[:300]}); see {log}.")


def _trim(log: Path) -> None:
    with contextlib.suppress(OSError):
        if log.stat().st_size > LOG_BYTES:
            shutil.copy(log, log.with_suffix(".log.1"))
            os.truncate(log, 0)
