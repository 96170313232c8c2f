"""Runs an answer's code against a task's tests."""

from collections.abc import Sequence

from evomesh.console_tests import is_console_test
from evomesh_grader.graders.program import program_for
from evomesh_grader.sandbox.job import GradedProgram
from evomesh_grader.sandbox.run import first_failure


async def failing_test(answer: str, tests: Sequence[str], question: str) -> str | None:
    """Returns the first failure, if any.

    Each test by input and output gets a process, and so the limits, to itself.
    """
    programs = [GradedProgram([], "", [test], answer) for test in tests if is_console_test(test)]
    if others := [test for test in tests if not is_console_test(test)]:
        programs.insert(0, program_for(answer, others, question))
    for program in programs:
        if failure := await first_failure(program):
            return failure
    return None
