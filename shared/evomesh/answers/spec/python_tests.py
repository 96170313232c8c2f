"""Checks a task's tests, and finds what must be added for them to check anything."""

import ast
from collections.abc import Sequence
from textwrap import dedent

from evomesh.answers.parse.python_text import parsed, read_code
from evomesh.errors import UserError

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_INERT = (*_FUNCTIONS, ast.ClassDef, ast.Import, ast.ImportFrom, ast.Pass)
_RUNNERS = ("unittest.main", "pytest.main")


def runnable_tests(tests: Sequence[str]) -> tuple[str, ...]:
    """Returns each test as plain Python, or says why they could never pass, or never fail."""
    trees = [_tree(test, number) for number, test in enumerate(tests)]
    statements = [statement for tree in trees for statement in tree.body]
    if not any(map(_acts, statements)) and not uncalled_checks(statements):
        raise UserError(
            "tests: nothing is checked; write assert statements, check(candidate), "
            "test_ functions or a unittest.TestCase"
        )
    return tuple(ast.unparse(tree) for tree in trees)


def uncalled_checks(statements: Sequence[ast.stmt]) -> list[ast.stmt]:
    """Finds the definitions that are left for a test runner to call."""
    used = names_used(statements)
    found: list[ast.stmt] = []
    for one in statements:
        if isinstance(one, _FUNCTIONS):
            if one.name not in used and (one.name == "check" or one.name.startswith("test")):
                found.append(one)
        elif isinstance(one, ast.ClassDef) and any(
            isinstance(member, _FUNCTIONS) and member.name.startswith("test") for member in one.body
        ):
            found.append(one)
    return found


def names_used(statements: Sequence[ast.stmt]) -> set[str]:
    nodes = (node for statement in statements for node in ast.walk(statement))
    return {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)}


def _tree(test: str, number: int) -> ast.Module:
    try:
        tree = parsed(dedent(test)) or ast.parse(read_code(test) if "```" in test else test)
        _Direct().visit(tree)
        ast.unparse(tree)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise UserError(f"tests.{number}: not valid Python ({error})") from error
    return tree


def _acts(statement: ast.stmt) -> bool:
    if isinstance(statement, _INERT):
        return False
    return any(isinstance(node, ast.Assert | ast.Call | ast.Raise) for node in ast.walk(statement))


class _Direct(ast.NodeTransformer):
    """Asserts a bare comparison, and drops calls to test runners, which would end the process."""

    def visit_Expr(self, node: ast.Expr) -> ast.stmt:
        if isinstance(node.value, ast.Compare):
            return ast.Assert(node.value)
        calls = (inner for inner in ast.walk(node) if isinstance(inner, ast.Call))
        return ast.Pass() if any(ast.unparse(call.func) in _RUNNERS for call in calls) else node
