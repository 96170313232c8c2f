"""Inside the sandbox: runs an answer as a whole program, on one input, and checks its output."""

import atexit
import math
import os
import sys
from contextlib import suppress
from types import ModuleType

TOLERANCE = 1e-5


def assert_prints(script: str, given: str, expected: str) -> None:
    printed = printed_by(script, given)
    words, wanted = printed.lower().split(), expected.lower().split()
    if len(words) != len(wanted) or not all(map(_same_word, words, wanted)):
        raise AssertionError(f"the program printed {printed[:200]!r}")


def printed_by(script: str, given: str) -> str:
    # Real files on descriptors 0 and 1, since contest programs use open(0) and os.write(1, ...).
    source, sink = _scratch_file(".input"), _scratch_file(".output")
    os.pwrite(source, given.encode(), 0)
    os.dup2(source, 0)
    os.dup2(sink, 1)
    sys.stdin = open(0, closefd=False)  # noqa: SIM115
    sys.stdout = open(1, "w", closefd=False)  # noqa: SIM115
    _run_to_its_end(script)
    return os.pread(sink, os.fstat(sink).st_size, 0).decode(errors="replace")


def _scratch_file(name: str) -> int:
    return os.open(name, os.O_RDWR | os.O_CREAT)


def _run_to_its_end(script: str) -> None:
    """Runs a script as the interpreter would: threads end, exit handlers run, output is flushed."""
    import threading

    module = sys.modules["__main__"] = ModuleType("__main__")
    stdout = sys.stdout
    try:
        exec(compile(script, "<program>", "exec"), vars(module))
    except SystemExit as end:
        if end.code:
            raise AssertionError(f"the program exited with status {end.code}") from None
    for thread in threading.enumerate():
        if thread is not threading.current_thread() and not thread.daemon:
            thread.join()
    atexit._run_exitfuncs()
    for stream in (sys.stdout, stdout):
        with suppress(ValueError):  # the program closed it
            stream.flush()
    vars(module).clear()  # closes the files that it left open


def _same_word(word: str, wanted: str) -> bool:
    if word != wanted and "." in wanted:
        with suppress(ValueError):
            return math.isclose(float(word), float(wanted), rel_tol=TOLERANCE, abs_tol=TOLERANCE)
    return word == wanted
