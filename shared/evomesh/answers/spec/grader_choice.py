"""Chooses the grader of a task that names none."""

import re
from contextlib import suppress

from evomesh.answers.parse.choices import listed_options
from evomesh.answers.parse.formulas import is_prose, read_math
from evomesh.answers.parse.json_text import parse_json
from evomesh.answers.parse.numbers import plain_number
from evomesh.answers.parse.wording import is_letter
from evomesh.task import GraderName, Task

_WORKED_SOLUTION = re.compile(r"\\boxed\s*\{|(?:####|\nA:) ?[-$]*[\d.,/]+\s*\Z")
_FORMULA = re.compile(r"[-+*/^=<>()\[\]{},.|!_%°$&\w\s\\√±]+")
_OPERATION = re.compile(r"\\[a-zA-Z]|[\w)] ?[-+*/^=<>] ?[-\w(\\]|\d ?[,%°_π]|√")
# Dates, scores, ranges, versions and part numbers only look like sums.
_CODE = re.compile(
    r"\d+(?:-\d+)+|\d+([/.])\d+(?:\1\d+)+|\d+-[a-zA-Z]+|[a-zA-Z]+[-/][A-Z]+|[A-Z]+[-/]\d+"
)


def choose_grader(task: Task) -> GraderName | None:
    """Chooses by the task's fields and references; never the judge, which spends tokens."""
    references = [reference.strip() for reference in task.references]
    if task.tests:
        return "code"
    if task.choices:
        return "choice"
    if task.json_schema is not None:
        return "json"
    if not references:
        return None
    if all(map(_is_json, references)):
        return "json"
    if all(map(is_letter, references)) and listed_options(task.prompt):
        return "choice"
    if all(map(_is_math, references)):
        return "math"
    return "exact" if all(len(one.split()) == 1 for one in references) else "f1"


def _is_json(text: str) -> bool:
    with suppress(ValueError):
        value = parse_json(text)
        # "[2, 7]" is as likely an interval, and as math it compares well either way.
        pair = isinstance(value, list) and [type(one) for one in value] == [int, int]
        return isinstance(value, dict | list) and not pair
    return False


def _is_math(text: str) -> bool:
    if plain_number(text) is not None:
        return not text.isalpha()
    if _WORKED_SOLUTION.search(text):
        with suppress(ValueError):
            return bool(read_math(text))
    if _CODE.fullmatch(text) or not _FORMULA.fullmatch(text):
        return False
    return bool(_OPERATION.search(text)) and not is_prose(text)
