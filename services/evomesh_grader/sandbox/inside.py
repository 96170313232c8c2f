"""The sandboxed process: it confines itself, runs a script or an answer's tests, and reports."""

import json
import os
import site
import sys
import traceback
from contextlib import suppress
from functools import partial
from types import CoroutineType, ModuleType
from typing import Any

from evomesh_grader.sandbox.console import assert_prints, printed_by
from evomesh_grader.sandbox.job import CONFINED, OUTPUT_CHARACTERS, GradedProgram, ResourceLimits


def main() -> None:
    from evomesh_grader.sandbox.confinement import confine  # cannot be imported on macOS

    job = json.load(sys.stdin)
    report, nothing = os.dup(1), os.open(os.devnull, os.O_RDWR)
    os.environ.clear()
    os.putenv("OPENBLAS_NUM_THREADS", "1")  # numpy would reserve memory for every core
    confine(job["readable"], ResourceLimits(*job["limits"]))
    os.write(report, CONFINED.encode())
    for stream in (0, 1, 2):
        os.dup2(nothing, stream)
    sys.path_importer_cache.clear()
    site.setquit()
    write, leave = os.write, os._exit
    if "Script" in job:
        failure, output = _output(*job["Script"])
    else:
        failure, output = _first_failure(GradedProgram(*job["GradedProgram"])), ""
    said = (failure or "").replace("\0", "")
    write(report, f"{job['password']}{said}\0{output}".encode(errors="replace"))
    leave(0)


def _output(code: str, stdin: str) -> tuple[str | None, str]:
    try:
        return None, printed_by(code, stdin)[-OUTPUT_CHARACTERS:]
    except BaseException as error:  # noqa: BLE001  whatever the code raises is its outcome
        return _described(error, {"<program>": code}), ""


def _first_failure(program: GradedProgram) -> str | None:
    # Not __main__, so that an answer's demonstration does not run.
    module = sys.modules["solution"] = ModuleType("solution")
    names = vars(module)
    sources = {"<answer>": program.answer} | {f"<test {n}>": t for n, t in enumerate(program.tests)}
    run = exec  # the answer may replace the built-in
    try:
        answer, *tests = (compile(source, name, "exec") for name, source in sources.items())
        for statement in program.setup:
            with suppress(Exception):  # a prompt may show code that was never meant to run
                run(statement, names)
        run(answer, names)
        sys.modules["__main__"] = module
        names.update(__name__="__main__", __run_check__=_run_check)
        if program.script:
            names.update(assert_prints=partial(assert_prints, program.script))
        for test in tests:
            run(test, names)
    except BaseException as error:  # noqa: BLE001  whatever the code raises is its grade
        return _described(error, sources)
    return None


def _run_check(check: Any, *candidate: object) -> None:
    """Runs check(candidate), a test_ function or a class of tests."""
    if not isinstance(check, type):
        outcome = check(*candidate)
        if isinstance(outcome, CoroutineType):
            import asyncio

            outcome = asyncio.run(outcome)
        assert outcome is not False, f"{check.__name__} returned False"
    elif hasattr(check, "defaultTestResult"):
        import unittest

        unittest.defaultTestLoader.loadTestsFromTestCase(check).debug()
    else:
        for name in [name for name in dir(check) if name.startswith("test")]:
            _run_check(getattr(check(), name))


def _described(error: BaseException, sources: dict[str, str]) -> str:
    """Words the error, with the line of the tests that met it, or else the line of the answer."""
    places = [
        (frame.f_code.co_filename, number)
        for frame, number in traceback.walk_tb(error.__traceback__)
        if frame.f_code.co_filename in sources
    ]
    traceback.clear_frames(error.__traceback__)  # frees what a memory hog holds
    what = f"{type(error).__name__}: {error!s:.300}".removesuffix(": ")
    if isinstance(error, SystemExit):
        what = "The code exited before the tests had finished"
    if not places:
        return what
    name, number = ([place for place in places if place[0] != "<answer>"] or places)[-1]
    line = sources[name].split("\n")[number - 1].strip()
    return what if line.startswith("__run_check__") else f"{what}, at: {line:.500}"


if __name__ == "__main__":
    main()
