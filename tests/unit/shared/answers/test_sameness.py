import subprocess
import sys

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evomesh.answers.parse.numbers import plain_number
from evomesh.answers.spec.form import AnswerForm
from evomesh.kinds.answers import same_answer
from tests.support.pools import is_alive, until

MATH = AnswerForm(kind="math")


@pytest.mark.parametrize(
    ("kind", "a", "b"),
    [
        *[(kind, "$29.00", "29.") for kind in ("math", "short", "text")],
        ("math", "1,000", "1e3"),
        ("math", "1.5 million", "1500000"),
        ("math", "0.30000000000000004", "0.3"),
        ("math", "\\frac{1}{2}", "0.5"),
        ("math", "1 1/2", "\\dfrac32"),
        ("math", "2*sqrt(3)", "\\sqrt{12}"),
        ("math", "2√3", "2\\sqrt3"),
        ("math", "12π", "12 \\pi"),
        ("math", "x**2 + 2*x + 1", "(x+1)^2"),
        ("math", "2^10", "1024"),
        ("math", "x = 5", "5"),
        ("math", "1 and -2", "-2, 1"),
        ("math", "x = 1 or x = -2", "-2, 1"),
        ("math", "90°", "90"),
        ("math", "25%", "25"),
        ("math", "25%", "0.25"),
        ("math", "18km", "18"),
        ("math", "5 m", "5"),
        ("math", "007", "7"),
        ("math", "(2, inf)", "(2,\\infty)"),
        ("math", "\\text{Evelyn}", "evelyn"),
        ("short", "The Russians.", "russians"),
        ("short", "(B) Paris", "B"),
        ("json", '{"a": 1, "b": [2]}', '{"b":[2.0],"a":1}'),
        ("code", "def f(x):\n    return x  # same", "def f(x): return (x)"),
        ("text", "9 * 2 = 18\nAnswer: 18", "Twice nine.\nThe answer is $18."),
    ],
)
async def test_spellings_of_one_answer_are_the_same(kind, a, b):
    assert await same_answer(a, b, AnswerForm(kind=kind))
    assert await same_answer(b, a, AnswerForm(kind=kind))


@pytest.mark.parametrize(
    ("kind", "a", "b"),
    [
        ("math", "29", "30"),
        ("math", "-5", "5"),
        ("math", "0.0000001", "0.0000002"),
        ("math", "10000000000000000000000000000001", "10000000000000000000000000000002"),
        ("math", "0.33", "1/3"),
        ("math", "18 or 20", "18"),
        ("math", "18 or 20", "20"),
        ("math", "(1, 2)", "(2, 1)"),
        ("math", "(3, 4]", "[3, 4]"),
        ("math", "2\\pi", "2"),
        ("math", "2x", "2"),
        ("math", "silent", "listen"),
        ("short", "C++", "C"),
        ("short", "-5", "5"),
        ("short", ".5", "5"),
        ("short", "02134", "2134"),
        ("short", "M. Night", "M. Smith"),
        ("json", "[1, 2]", "[2, 1]"),
        ("json", '{"a": true}', '{"a": 1}'),
        ("code", "def f(x): return x", "def f(x): return -x"),
    ],
)
async def test_different_answers_differ(kind, a, b):
    assert not await same_answer(a, b, AnswerForm(kind=kind))


@given(st.integers(-(10**20), 10**20), st.sampled_from(["{}", "{:,}", "${:,}.00", "{}.", "\\${}"]))
def test_a_number_keeps_its_value_however_it_is_dressed(number, dress):
    assert plain_number(dress.format(number)) == number


@pytest.mark.slow
async def test_a_tower_of_powers_is_a_mismatch_and_the_next_comparison_works():
    assert not await same_answer("10^{10^{10}}", "3", MATH)
    assert await same_answer("\\sqrt{9}", "3", MATH)


def test_the_worker_starts_only_for_formulas_and_dies_with_its_parent():
    script = """
import asyncio, psutil, sys
import evomesh.grading.expectation
from evomesh.answers.compare.sameness import same_math
assert asyncio.run(same_math("$29.00", "29")) and not psutil.Process().children()
assert asyncio.run(same_math("1/2", "0.5")) and "sympy" not in sys.modules
print("compared", flush=True)
input()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", script], text=True, **pipes) as parent:
        assert parent.stdout.readline() == "compared\n"
        children = psutil.Process(parent.pid).children()
        assert children
        parent.kill()
        until(lambda: not any(map(is_alive, children)))
        assert parent.stdout.read() == ""
