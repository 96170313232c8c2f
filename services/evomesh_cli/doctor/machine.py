"""Checks what the pool needs of this machine: ports, programs, a sandbox and disk."""

import contextlib
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from evomesh.client import Client
from evomesh.config.settings import Settings
from evomesh.errors import Unavailable, UserError
from evomesh.local_files.cache_dir import cache_folder
from evomesh_cli.doctor.finding import DoctorFinding, note, ok, wrong
from evomesh_launcher.install import conda, programs
from evomesh_launcher.local_model import embedded
from evomesh_launcher.ports import require_free_ports

LEAST_FREE_MB = 500
EMBEDDED_MODEL_MB = 1500  # its download and its converted file, for a moment both


async def check_ports(settings: Settings) -> DoctorFinding:
    """Checks that the ports are free or, if a running pool holds them, its services."""
    with contextlib.suppress(Unavailable, UserError, OSError):
        async with Client.from_settings(settings) as client:
            if down := ", ".join((await client.status()).unhealthy):
                return wrong("pool", f"It runs without {down}: see the log of each.")
            return ok("pool", f"It runs at {client.url}, and every service is healthy.")
    if settings.gateway_url:
        return note("pool", f"No pool answers at {settings.gateway_url}.")
    try:
        require_free_ports(settings.folder, settings.host, settings.port)
    except UserError as error:
        return wrong("ports", str(error))
    return ok("ports", f"{settings.host}:{settings.port} is free.")


def check_programs(settings: Settings) -> Iterator[DoctorFinding]:
    try:
        yield ok("programs", f"nats-server is {programs.nats_server()}.")
    except UserError as error:
        yield wrong("programs", str(error))
    if settings.gateway_url:  # other containers hold the rest
        return
    if settings.redis_url is None:
        yield _installed("redis-server", programs.own_redis_server(), programs.REDIS_SPEC)
    if not settings.embedded:
        return
    yield _installed("llama-server", programs.own_llama_server(), programs.LLAMA_SPEC)
    if settings.gguf:
        try:
            yield ok("model", f"{embedded.own_model(settings.gguf)} is a GGUF file.")
        except UserError as error:
            yield wrong("model", str(error))


def check_sandbox() -> DoctorFinding:
    check = [sys.executable, "-P", "-m", "evomesh_grader.sandbox.self_check"]
    done = subprocess.run(check, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode == 0:
        return ok("sandbox", "Code can be graded.")
    cause = done.stderr.strip().rpartition("\n")[2]
    return wrong("sandbox", f"{cause} Only tasks that grade code need it.")


def check_disk(settings: Settings) -> Iterator[DoctorFinding]:
    if settings.gateway_url:  # a container's folders are volumes, and most are read-only
        yield _room(settings.home, LEAST_FREE_MB, "prune Docker's data", written=False)
        return
    yield _room(settings.home, LEAST_FREE_MB, "set EVOMESH_HOME to another folder")
    if settings.embedded and not settings.gguf and not embedded.default_model_path().exists():
        yield _room(cache_folder(), EMBEDDED_MODEL_MB, "set XDG_CACHE_HOME to another folder")


def _installed(name: str, own: Path | None, spec: str) -> DoctorFinding:
    prefix = programs.conda_prefix(spec)
    if own or conda.is_installed(prefix):
        return ok("programs", f"{name} is {own or prefix / 'bin' / name}.")
    return note("programs", f"No suitable {name} is on PATH: the first start gets conda-forge's.")


def _room(folder: Path, megabytes: int, remedy: str, *, written: bool = True) -> DoctorFinding:
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not nearest.is_dir() or (written and not os.access(nearest, os.W_OK | os.X_OK)):
        return wrong("disk", f"{nearest} is not a folder that you can write to: {remedy}.")
    free = shutil.disk_usage(nearest).free // 10**6
    if free < megabytes:
        shortage = f"{folder} has {free:,} MB free and needs {megabytes:,}"
        return wrong("disk", f"{shortage}: make room, or {remedy}.")
    return ok("disk", f"{folder} has {free / 1000:,.1f} GB free.")
