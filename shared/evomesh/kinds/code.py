"""A Python program, which the grader's sandbox runs against the task's tests."""

import ast
from contextlib import suppress

from evomesh.answers.compare.words import grade_words
from evomesh.answers.parse.python_text import parsed, read_code
from evomesh.answers.spec.grade import Grade
from evomesh.kinds.kind import AnswerKind
from evomesh.task import GraderName, Task


class Code(AnswerKind):
    name = "code"
    rank = 10
    request = "Reply with the complete Python code in one code block."
    reply_tokens = 300
    is_program = is_worked = True

    @classmethod
    def grader_for(cls, task: Task) -> GraderName | None:
        return "code" if task.tests else None

    def read(self, reply: str, *, lenient: bool = False) -> str:
        return read_code(reply)

    async def same(self, a: str, b: str) -> bool:
        return _syntax(a) == _syntax(b)

    async def grade(self, answer: str, reference: str, grader: GraderName) -> Grade:
        return grade_words(answer, reference, self.read(reference), grader)


def _syntax(code: str) -> str:
    """Returns code without its comments and layout."""
    with suppress(RecursionError):
        if tree := parsed(code):
            return ast.dump(tree)
    return code


KIND = Code
