"""Programs graded by standard input and output, in the real sandbox."""

import pytest

from evomesh.errors import UserError
from evomesh.validation import parse_task
from tests.support.grading import graded

SUM = {"input": "1 2\n", "output": "3\n"}


@pytest.mark.parametrize(
    "program",
    [
        "if __name__ == '__main__':\n    print(sum(map(int, input().split())))\n    exit()",
        "out = open(1, 'w')\nout.write(str(sum(map(int, open(0).read().split()))))",
        "import os, atexit\nn = sum(map(int, os.read(0, os.fstat(0).st_size).split()))\n"
        "atexit.register(lambda: os.write(1, b'%d' % n))",
        "import threading\n"
        "threading.Timer(0.01, lambda: print(sum(map(int, input().split())))).start()",
    ],
)
async def test_contest_idioms_pass(program):
    grade = await graded(f"```python\n{program}\n```", tests=[SUM])
    assert (grade.reward, grade.detail) == (1, "")


async def test_every_test_must_pass_and_the_failing_one_is_told():
    grade = await graded("print(3)", tests=[SUM, {"input": "2 2\n", "output": "4\n"}])
    assert grade.reward == 0
    assert "printed '3\\n'" in grade.detail
    assert "2 2" in grade.detail


@pytest.mark.parametrize(
    ("program", "output", "reward"),
    [
        ("print('yes', 1 / 3)", "YES\n0.333333\n", 1),
        ("print(10**9 + 1)", "1000000000", 0),
        ("print(3, 3)", "3", 0),
        ("print(3); exit(1)", "3", 0),
        ("import os; os._exit(0)", "", 0),
    ],
)
async def test_what_counts_as_the_right_output(program, output, reward):
    assert (await graded(program, tests=[{"input": "", "output": output}])).reward == reward


def test_test_without_its_output_is_refused():
    with pytest.raises(UserError, match="needs the texts input and output"):
        parse_task({"prompt": "Add.", "tests": [{"input": "1 2"}]})
