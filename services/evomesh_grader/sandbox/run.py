"""Starting a sandboxed process, watching it, and believing only its password."""

import asyncio
import json
import os
import secrets
import signal
import site
import sys
import sysconfig
from asyncio import Semaphore
from asyncio.subprocess import PIPE, STDOUT, Process
from collections import defaultdict
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

from evomesh.errors import UserError
from evomesh_grader.sandbox.job import (
    CONFINED,
    OUTPUT_CHARACTERS,
    GradedProgram,
    Outcome,
    ResourceLimits,
    Script,
)

LIMITS = ResourceLimits()
SCRIPT_LIMITS = ResourceLimits(cpu_seconds=5, wall_seconds=15)
AT_ONCE = min(os.cpu_count() or 1, 8)  # with more, load would run down the programs' clocks

_REPORT_BYTES = 4 * OUTPUT_CHARACTERS + 1024
_SYSTEM_FOLDERS = ("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/share/zoneinfo")
_ADVICE = "run evomesh with `docker compose up`, or on Linux 5.13+ with Landlock and libseccomp"


async def first_failure(program: GradedProgram, limits: ResourceLimits = LIMITS) -> str | None:
    """Runs the tests, and gives the first failure, if any. With no sandbox, it raises UserError."""
    return (await run(program, limits)).failure


async def run(program: GradedProgram | Script, limits: ResourceLimits, tenant: str = "") -> Outcome:
    """Runs it in a new process. No tenant can hold every place, or fill the line for one."""
    if sys.platform != "linux":
        raise UserError(f"Code is graded only in a Linux sandbox: {_ADVICE}.")
    # An exit status or a fixed marker would be easy for the code to give.
    password = secrets.token_hex(16)
    rules = {"limits": limits, "readable": _libraries(), "password": password}
    job = {type(program).__name__: program, **rules}
    places, by_tenant = _places(asyncio.get_running_loop())
    async with by_tenant[tenant], places:
        with TemporaryDirectory(prefix="evomesh-sandbox-") as scratch:
            process = await _start(scratch)
            talk = asyncio.create_task(_talk(process, json.dumps(job).encode()))
            try:
                breach = await _watch(talk, Path(scratch), limits)
            finally:
                if process.returncode is None:
                    with suppress(ProcessLookupError):
                        os.killpg(process.pid, signal.SIGKILL)
                report = await talk
                await process.communicate()
    _, confined, verdict = report.partition(CONFINED)
    if not confined:
        cause = report.strip().rpartition("\n")[2] or "no word from it"
        raise UserError(f"The sandbox for code did not start ({cause:.200}): {_ADVICE}.")
    if breach:
        return Outcome(breach)
    if verdict.startswith(password):
        failure, _, output = verdict.removeprefix(password).partition("\0")
        return Outcome(failure or None, output)
    if process.returncode == -signal.SIGXCPU:
        return Outcome(f"The code timed out after {limits.cpu_seconds} seconds of processor time.")
    unfinished = "its end" if isinstance(program, Script) else "the tests had finished"
    return Outcome(f"The code exited or crashed before {unfinished}.")


@lru_cache(maxsize=1)
def _places(loop: asyncio.AbstractEventLoop) -> tuple[Semaphore, dict[str, Semaphore]]:
    return Semaphore(AT_ONCE + 1), defaultdict(lambda: Semaphore(AT_ONCE))


def _libraries() -> list[str]:
    """Lists the folders that code may read.

    It never gives a whole prefix or all of sys.path, since either can be a home folder or a
    checkout.
    """
    python = [sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")]
    folders = [*python, f"{sys.base_prefix}/lib", site.getusersitepackages(), *_SYSTEM_FOLDERS]
    return [folder for folder in folders if Path(folder).is_dir()]


async def _start(scratch: str) -> Process:
    search_path = os.pathsep.join(str(Path(folder).resolve()) for folder in sys.path)
    return await asyncio.create_subprocess_exec(
        *(sys.executable, "-S", "-P", "-X", "utf8", "-m", "evomesh_grader.sandbox.inside"),
        stdin=PIPE,
        stdout=PIPE,
        stderr=STDOUT,
        cwd=scratch,
        env={"PYTHONPATH": search_path, "PYTHONHASHSEED": "0"},
        start_new_session=True,
    )


async def _talk(process: Process, job: bytes) -> str:
    assert process.stdin and process.stdout
    process.stdin.write(job)
    process.stdin.close()
    try:
        report = await process.stdout.readexactly(_REPORT_BYTES)
    except asyncio.IncompleteReadError as end:
        report = end.partial
        await process.wait()
    return report.decode(errors="replace")


async def _watch(talk: asyncio.Task[str], scratch: Path, limits: ResourceLimits) -> str | None:
    """Waits for the report, or names the limit that was passed first."""
    try:
        async with asyncio.timeout(limits.wall_seconds):
            while not talk.done():
                await asyncio.wait([talk], timeout=0.05)
                if _overfull(scratch, limits):
                    return "The code wrote too many files, or too much to them."
    except TimeoutError:
        return f"The code timed out after {limits.wall_seconds:g} seconds."
    return None


def _overfull(scratch: Path, limits: ResourceLimits) -> bool:
    files, size = list(scratch.iterdir()), 0
    for file in files[: limits.files]:
        with suppress(FileNotFoundError):
            size += file.stat().st_size
    return len(files) > limits.files or size > limits.file_bytes
