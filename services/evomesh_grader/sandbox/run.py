"""Starting a sandboxed process, watching it, and believing only its password."""

import asyncio
import json
import os
import secrets
import signal
import site
import sys
import sysconfig
from asyncio.subprocess import PIPE, STDOUT, Process
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

from evomesh.errors import UserError
from evomesh_grader.sandbox.job import CONFINED, GradedProgram, ResourceLimits

LIMITS = ResourceLimits()

_REPORT_BYTES = 16 * 1024
_SYSTEM_FOLDERS = ("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/share/zoneinfo")
_ADVICE = "run evomesh with `docker compose up`, or on Linux 5.13+ with Landlock and libseccomp"


async def first_failure(program: GradedProgram, limits: ResourceLimits = LIMITS) -> str | None:
    """Runs the tests, and gives the first failure, if any. With no sandbox, it raises UserError."""
    if sys.platform != "linux":
        raise UserError(f"Code is graded only in a Linux sandbox: {_ADVICE}.")
    # An exit status or a fixed marker would be easy for the code to give.
    password = secrets.token_hex(16)
    job = {"program": program, "limits": limits, "readable": _libraries(), "password": password}
    async with _cores(asyncio.get_running_loop()):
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
        return breach
    if verdict.startswith(password):
        return verdict.removeprefix(password) or None
    if process.returncode == -signal.SIGXCPU:
        return f"The code timed out after {limits.cpu_seconds} seconds of processor time."
    return "The code exited or crashed before the tests had finished."


@lru_cache(maxsize=1)
def _cores(loop: asyncio.AbstractEventLoop) -> asyncio.Semaphore:
    """Limits the programs that run at once, so that load does not run down their clocks."""
    return asyncio.Semaphore(min(os.cpu_count() or 1, 8))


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
