"""Every file, socket and process that the code reaches for is one that the test made."""

import asyncio
import os
import select
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

from evomesh.errors import UserError
from evomesh_grader.sandbox.job import GradedProgram, ResourceLimits, Script
from evomesh_grader.sandbox.run import AT_ONCE, SCRIPT_LIMITS, first_failure
from evomesh_grader.sandbox.run import run as run_sandboxed
from tests.support.grading import graded

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the sandbox needs Linux")

RIGHT, WRONG = "def add(a, b):\n    return a + b", "def add(a, b):\n    return a - b"
CHECK = "def check(candidate):\n    assert candidate(1, 2) == 3"
PROMPT = '''Complete this.
import math

def half(x):
    return x / 2

def mean(a, b):
    """The mean, rounded down."""
'''


async def failure(code, **limits):
    return await first_failure(GradedProgram([], code, ["assert True"]), ResourceLimits(**limits))


@pytest.mark.parametrize(
    "tests",
    [
        "assert add(1, 2) == 3",
        "add(1, 2) == 3",
        CHECK,
        f"{CHECK}\ncheck(add)",
        "```python\nassert add(1, 2) == 3\n```",
        "from solution import add\ndef test_add():\n    assert add(1, 2) == 3",
        "async def test_add():\n    assert add(1, 2) == 3",
        "class TestAdd:\n    def test_it(self):\n        assert add(1, 2) == 3",
        "if __name__ == '__main__':\n    assert add(1, 2) == 3",
        "import unittest\nclass T(unittest.TestCase):\n"
        "    def test_it(self):\n        self.assertEqual(add(1, 2), 3)\nunittest.main()",
    ],
)
async def test_tests_in_any_common_style_tell_right_from_wrong(tests):
    assert (await graded(RIGHT, tests=tests)).reward == 1
    wrong = await graded(WRONG, tests=tests)
    assert wrong.reward == 0
    assert "AssertionError" in wrong.detail
    assert "(1, 2)" in wrong.detail


@pytest.mark.parametrize(
    "answer",
    [
        "def mean(a, b):\n    return math.floor(half(a + b))",
        "def mean(a, b):\n    return down(half(a + b))\ndef down(x):\n    return int(x)",
        "    total = a + b\n    return math.floor(half(total))",
        "total = a + b\n    return math.floor(half(total))",
        "total = a + b\nreturn math.floor(half(total))",
        "def mean(a, b):\n    return (a + b) // 2\nif __name__ == '__main__':\n    input()",
    ],
)
@pytest.mark.parametrize("prompt", [PROMPT, f"Do it.\n```python\n{PROMPT[15:]}```\nThanks."])
async def test_an_answer_may_lean_on_the_code_in_the_prompt(answer, prompt):
    tests = "def check(candidate):\n    assert candidate(1, 4) == 2"
    assert (await graded(answer, prompt=prompt, tests=tests)).detail == ""


async def test_a_body_may_use_what_its_unfinished_function_imports():
    prompt = 'def add(a, b):\n    import operator\n    """The sum."""\n'
    assert (await graded("return operator.add(a, b)", prompt=prompt, tests=CHECK)).reward == 1


@pytest.mark.parametrize("tests", ["assert add(1, 2) == 3", CHECK])
async def test_the_prompts_own_code_does_not_pass_for_the_answer(tests):
    result = await graded("x = 1", prompt=f"Make it faster:\n```python\n{RIGHT}\n```", tests=tests)
    assert result.reward == 0


@pytest.mark.parametrize(
    "code",
    [
        "import decimal, hashlib, random, sqlite3, ssl, zlib; hashlib.sha256(random.randbytes(4))",
        "import numpy; assert (numpy.eye(200) @ numpy.eye(200)).sum() == 200",
        "import asyncio; asyncio.run(asyncio.to_thread(int))",
        "from concurrent.futures import *; list(ThreadPoolExecutor(8).map(abs, range(99)))",
        "import tempfile; tempfile.NamedTemporaryFile().write(b'x')",
        "open('a', 'w').write('x'); assert open('a').read() == 'x'",
        "print('é' * 10_000_000)",
        "import os; assert not os.environ",
    ],
)
async def test_ordinary_code_runs(code):
    assert await failure(code) is None


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("import sys; sys.exit(0)", "exited"),
        ("exit()", "exited"),
        ("import os; os._exit(0)", "exited"),
        ("import os; print('passed', 'OK', flush=True); os._exit(0)", "exited"),
        ("import os; os.write(3, b'passed'); os._exit(0)", "exited"),
        ("import os\nwhile True: os.write(3, b'x' * 4096)", "exited"),
        ("import ctypes; ctypes.string_at(0)", "crashed"),
        ("def f(:", "SyntaxError"),
        ("input()", "EOFError"),
        ("def f(): f()\nf()", "RecursionError"),
        ("while True: print('x')", "timed out"),
        ("x = []\nwhile True: x.append(bytes(10**7))", "MemoryError"),
        ("open('a', 'wb').write(bytes(10**8))", "too"),
        ("for n in range(1000): open(str(n), 'w')", "too many files"),
        ("import os; os.fork()", "PermissionError"),
        ("import os, sys; os.execv(sys.executable, ['python', '-V'])", "PermissionError"),
        ("import resource as r; r.setrlimit(r.RLIMIT_AS, (-1, -1))", "not allowed"),
    ],
)
async def test_code_that_misbehaves_fails_with_its_cause(code, cause):
    assert cause in await failure(code, cpu_seconds=1)


async def test_code_that_waits_for_ever_times_out():
    # The limit also covers the sandbox's own start.
    assert "timed out" in await failure("import signal; signal.pause()", wall_seconds=5)


@pytest.mark.parametrize(
    "attempt",
    [
        "open(path).read()",
        "open(path, 'a').write('x')",
        "os.listdir(os.path.dirname(path))",
        "os.remove(path)",
        "os.truncate(path, 0)",
        "os.chmod(path, 0o777)",
        "os.rename(path, 'mine')",
    ],
)
async def test_the_home_folder_is_out_of_reach(attempt, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.syspath_prepend(tmp_path)
    secret = tmp_path / ".env"
    secret.write_text("secret")
    assert "PermissionError" in await failure(f"import os; path = {str(secret)!r}; {attempt}")
    assert secret.read_text() == "secret"


async def test_the_checkout_around_the_interpreter_is_out_of_reach():
    project = Path(__file__).parents[2] / "pyproject.toml"
    assert "PermissionError" in await failure(f"open({str(project)!r})")


@pytest.mark.parametrize("kind", [socket.SOCK_STREAM, socket.SOCK_DGRAM])
async def test_no_socket_can_be_opened(kind):
    with socket.socket(type=kind) as ours:
        ours.bind(("127.0.0.1", 0))
        code = f"import socket; socket.socket(type={kind}).connect({ours.getsockname()})"
        assert "PermissionError" in await failure(code)


async def test_another_process_cannot_be_signalled_or_read():
    with subprocess.Popen([sys.executable, "-c", "open(0).read()"], stdin=subprocess.PIPE) as ours:
        assert "PermissionError" in await failure(f"import os; os.kill({ours.pid}, 9)")
        assert "PermissionError" in await failure(f"open('/proc/{ours.pid}/environ')")
        assert ours.poll() is None


async def test_a_cancelled_grading_leaves_nothing_behind(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    before = set(psutil.Process().children())
    grading = asyncio.create_task(failure("open('started', 'w')\nwhile True: pass"))
    while not list(tmp_path.glob("*/started")):
        await asyncio.wait([grading], timeout=0.01)
    grading.cancel()
    await asyncio.wait([grading])
    assert set(psutil.Process().children()) <= before
    assert not list(tmp_path.iterdir())


def test_the_code_dies_with_the_grader(tmp_path):
    script = f"""
import asyncio, pathlib, tempfile
from evomesh_grader.sandbox.run import GradedProgram, first_failure
tempfile.tempdir = {str(tmp_path)!r}
async def main():
    code = "open('started', 'w'); import signal; signal.pause()"
    grading = asyncio.create_task(first_failure(GradedProgram([], code, [])))
    while not list(pathlib.Path(tempfile.tempdir).glob("*/started")):
        await asyncio.wait([grading], timeout=0.01)
    print("started", flush=True)
    await grading
asyncio.run(main())
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as grader:
        assert grader.stdout.readline() == b"started\n"
        (code,) = psutil.Process(grader.pid).children()
        ended = os.pidfd_open(code.pid)
        grader.kill()
        assert select.select([ended], [], [], 60)[0]
        os.close(ended)


async def test_without_linux_code_is_refused_with_advice(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(UserError, match="docker compose up"):
        await failure("x = 1")


async def test_without_libseccomp_code_is_refused_and_never_run(tmp_path, monkeypatch):
    (tmp_path / "pyseccomp.py").write_text("raise RuntimeError('Unable to find libseccomp')")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(UserError, match=r"Unable to find libseccomp.*docker compose up"):
        await failure(f"open({str(tmp_path / 'ran')!r}, 'w')")
    assert not (tmp_path / "ran").exists()


async def test_script_gives_what_it_printed_or_why_it_failed():
    echo = Script("print(input() * 50_000)", "né")
    assert await run_sandboxed(echo, SCRIPT_LIMITS) == (None, "né" * 50_000 + "\n")
    failed = await run_sandboxed(Script("print(1)\n1 / 0", ""), SCRIPT_LIMITS)
    assert failed == ("ZeroDivisionError: division by zero, at: 1 / 0", "")


async def test_one_tenants_programs_do_not_hold_up_anothers():
    slow = Script("import time; time.sleep(14)", "")
    flood = [
        asyncio.create_task(run_sandboxed(slow, SCRIPT_LIMITS, "loud")) for _ in range(3 * AT_ONCE)
    ]
    await asyncio.sleep(0)
    assert (await run_sandboxed(Script("print(4)", ""), SCRIPT_LIMITS, "quiet")).output == "4\n"
    assert not any(one.done() for one in flood)
    for one in flood:
        one.cancel()
    await asyncio.wait(flood)
