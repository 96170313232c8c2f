"""Puts a prompt's code, an answer and the tests together, as HumanEval and MBPP intend."""

import ast
import builtins
import re
from collections.abc import Sequence
from textwrap import dedent, indent

from evomesh.answers.parse.fences import fences
from evomesh.answers.parse.python_text import cuts_to_try, parsed
from evomesh.answers.spec.python_tests import names_used, uncalled_checks
from evomesh_grader.sandbox.job import GradedProgram

Function = ast.FunctionDef | ast.AsyncFunctionDef
_SETUP = Function | ast.ClassDef | ast.Import | ast.ImportFrom | ast.Assign | ast.AnnAssign
_CODE_START = re.compile(
    r"^(?:(?:async )?def \w+\(|class \w+[(:]|import \w|from \S+ import )", re.M
)
_UNINDENTED = re.compile(r"^(?=\S)", re.MULTILINE)
_STARTS_TRIED = 4


def program_for(answer: str, tests: Sequence[str], question: str) -> GradedProgram:
    given = _code_in(question)
    stub = next((one for one in reversed(given) if _is_stub(one)), None)
    answer = _completed(answer, stub) if isinstance(stub, Function) else answer
    own = tree.body if (tree := parsed(answer) or parsed(answer := dedent(answer))) else []
    checks = [statement for test in tests for statement in ast.parse(test).body]
    entry = stub.name if isinstance(stub, Function) else _main_function(own, question)
    calls = [_call(check, entry) for check in uncalled_checks(checks)]
    # The prompt's own version of what is tested must not pass in the answer's place.
    tested = names_used(checks + ast.parse("\n".join(calls)).body)
    if own and tested.isdisjoint(_names_defined(own)):
        given = [one for one in given if tested.isdisjoint(_names_defined([one]))]
    return GradedProgram(
        setup=[ast.unparse(one) for one in given], answer=answer, tests=[*tests, *calls]
    )


def _code_in(question: str) -> list[ast.stmt]:
    """Finds the imports and definitions that the prompt gives, without its examples."""
    starts = [start.start() for start in _CODE_START.finditer(question)][:_STARTS_TRIED]
    bare = next(filter(None, (_statements(question[start:]) for start in starts)), [])
    fenced = [one for fence in fences(question) for one in _statements(fence.body)]
    setup = [one for one in bare + fenced if isinstance(one, _SETUP)]
    # An example such as `list = [1, 2]` would break a right answer.
    return [
        one
        for one in setup
        if not isinstance(one, ast.Assign) or _names_defined([one]).isdisjoint(vars(builtins))
    ]


def _statements(text: str) -> list[ast.stmt]:
    """Parses the longest start of the text that is Python; it may end in a bare signature."""
    cuts = [line.start() for line in _UNINDENTED.finditer(text)][: cuts_to_try(text)]
    for end in [len(text), *reversed(cuts)]:
        if tree := parsed(text[:end]) or parsed(f"{text[:end].rstrip()}\n    pass"):
            return tree.body
    return []


def _is_stub(statement: ast.stmt) -> bool:
    return isinstance(statement, Function) and all(
        isinstance(one, ast.Pass | ast.Raise | ast.Import | ast.ImportFrom)
        or (isinstance(one, ast.Expr) and isinstance(one.value, ast.Constant))
        for one in statement.body
    )


def _completed(answer: str, stub: Function) -> str:
    """Returns the answer, under the prompt's signature if it is only a body."""
    whole = parsed(answer) or parsed(dedent(answer))
    if whole and stub.name in _names_defined(whole.body):
        return answer
    if whole and not re.search(r"\b(?:return|yield)\b", answer):
        return answer
    keyword = "async def" if isinstance(stub, ast.AsyncFunctionDef) else "def"
    imports = [ast.unparse(n) for n in stub.body if isinstance(n, ast.Import | ast.ImportFrom)]
    signature = "\n".join([*imports, f"{keyword} {stub.name}({ast.unparse(stub.args)}):"])
    # A reply that was stripped has lost the indent of its first line only.
    for body in (answer, indent(answer, "    "), f"    {answer}"):
        if parsed(function := f"{signature}\n{body}"):
            return function
    return answer


def _main_function(own: Sequence[ast.stmt], question: str) -> str:
    """Guesses the function to test: one that the prompt names, or that nothing calls."""
    functions = [one for one in own if isinstance(one, Function)]
    called = {name for one in functions for name in names_used([one]) - {one.name}}
    words = set(re.findall(r"\w+", question))
    names = [one.name for one in reversed(functions) if not re.match("main$|test_", one.name)]
    return max(names, key=lambda name: (name in words, name not in called), default="candidate")


def _call(check: ast.stmt, entry: str) -> str:
    assert isinstance(check, Function | ast.ClassDef)
    takes_candidate = isinstance(check, Function) and check.args.args and check.name == "check"
    return f"__run_check__({check.name}{f', {entry}' if takes_candidate else ''})"


def _names_defined(statements: Sequence[ast.stmt]) -> set[str]:
    names = set()
    for one in statements:
        if isinstance(one, Function | ast.ClassDef):
            names.add(one.name)
        elif isinstance(one, ast.Assign | ast.AnnAssign):
            targets = (node for node in ast.walk(one) if isinstance(node, ast.Name))
            names |= {node.id for node in targets if isinstance(node.ctx, ast.Store)}
    return names
