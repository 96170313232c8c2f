"""A number or a formula, compared by its value."""

import re
from contextlib import suppress

from evomesh.answers.compare.sameness import same_math
from evomesh.answers.compare.words import grade_words
from evomesh.answers.parse.formulas import is_prose, read_math
from evomesh.answers.parse.numbers import plain_number
from evomesh.answers.spec.grade import Grade
from evomesh.errors import UserError
from evomesh.kinds.kind import AnswerKind
from evomesh.task import GraderName, Task

_WORKED_SOLUTION = re.compile(r"\\boxed\s*\{|(?:####|\nA:) ?[-$]*[\d.,/]+\s*\Z")
_FORMULA = re.compile(r"[-+*/^=<>()\[\]{},.|!_%°$&\w\s\\√±]+")
_OPERATION = re.compile(r"\\[a-zA-Z]|[\w)] ?[-+*/^=<>] ?[-\w(\\]|\d ?[,%°_π]|√")
# Dates, scores, ranges, versions and part numbers only look like sums.
_CODE = re.compile(
    r"\d+(?:-\d+)+|\d+([/.])\d+(?:\1\d+)+|\d+-[a-zA-Z]+|[a-zA-Z]+[-/][A-Z]+|[A-Z]+[-/]\d+"
)


class Math(AnswerKind):
    name = "math"
    rank = 50
    request = 'Work step by step, then end with a line "Answer: <the result>".'
    method = "reason"
    reply_tokens = 300
    is_worked = is_problem = has_one_answer = True

    @classmethod
    def grader_for(cls, task: Task) -> GraderName | None:
        references = [one.strip() for one in task.references]
        return "math" if references and all(map(_is_math, references)) else None

    def references(self, task: Task, grader: GraderName) -> tuple[str, ...]:
        return tuple(map(_math, task.references))

    def read(self, reply: str, *, lenient: bool = False) -> str:
        return read_math(reply)

    async def same(self, a: str, b: str) -> bool:
        return await same_math(a, b) or await same_math(b, a)

    async def grade(self, answer: str, reference: str, grader: GraderName) -> Grade:
        expected = self.read(reference)
        if grader != "math":
            return grade_words(answer, reference, expected, grader)
        return Grade.whole(await same_math(expected, answer), "The answer has another value.")


def _is_math(text: str) -> bool:
    if plain_number(text) is not None:
        return not text.isalpha()
    if _WORKED_SOLUTION.search(text):
        with suppress(ValueError):
            return bool(read_math(text))
    if _CODE.fullmatch(text) or not _FORMULA.fullmatch(text):
        return False
    return bool(_OPERATION.search(text)) and not is_prose(text)


def _math(reference: str) -> str:
    for text in (reference, f"Answer: {reference}"):
        with suppress(ValueError):
            return read_math(text)
    raise UserError("reference: the math grader finds no number or formula in it")


KIND = Math
