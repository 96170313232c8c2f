"""Derives from a task the form that agents are told, and the key that only the grader sees."""

import re

from evomesh.answers.parse.numbers import with_leading_minus
from evomesh.answers.parse.tool_calls import read_calls
from evomesh.answers.schema.time_limit import time_limit
from evomesh.answers.spec.form import AnswerForm
from evomesh.answers.spec.key import AnswerKey
from evomesh.answers.spec.python_tests import runnable_tests
from evomesh.answers.spec.schemas import check_schema
from evomesh.errors import UserError
from evomesh.kinds.registry import all_kinds, kind_of
from evomesh.task import BUILT_IN_GRADERS, GraderName, Task
from evomesh.tools import Toolset

# Such as (3,5), but not (1,234), whose comma may group thousands.
_POINT = re.compile(r"\((?![1-9]\d{0,2}(?:,\d{3})++[.)])[\d.]++(?:,[\d.]++)++\)")


def answer_form(task: Task) -> AnswerForm:
    if task.tools:  # the form must not give away whether the reference is a call
        plain = task.replace(tools=None, reference=None)
        return answer_form(plain).replace(tools=task.tools)
    grader = _grader(task)
    return next(filter(None, (kind.form_for(task, grader) for kind in all_kinds())))


@time_limit()
def answer_key(task: Task) -> AnswerKey | None:
    """Returns the task's key, if any. It raises UserError if the task could never be graded."""
    if task.tools and (key := _key_of_calls(task, task.tools)):
        return key
    grader = _grader(task)
    _check_fields(task, grader)
    if grader is None:
        return None
    if grader == "code":
        return AnswerKey(grader=grader, tests=runnable_tests(task.tests)) if task.tests else None
    if grader not in BUILT_IN_GRADERS:
        return AnswerKey(grader=grader, references=task.references)
    kind = kind_of(answer_form(task))
    if not kind.replies_in_json and grader != "judge":
        _check_signs(task)
    references = kind.references(task, grader)
    # A schema alone shapes the answer. To fit it earns a reward only where the task asks so.
    if references or grader == "judge" or (task.grader == "json" and task.json_schema is not None):
        return AnswerKey(grader=grader, references=references)
    return None


def _key_of_calls(task: Task, tools: Toolset) -> AnswerKey | None:
    """Checks the tools, and returns the key if the right answer is to call them."""
    for tool in tools.functions:
        try:
            check_schema(tool.parameters)
        except UserError as error:
            raise UserError(f"tools: {tool.name}'s {error}") from error
    if task.grader not in (None, *BUILT_IN_GRADERS):
        return None
    try:
        called = [read_calls(one, tools) for one in task.references]
    except ValueError as error:
        raise UserError(f"reference: it does not fit the tools. {error}") from error
    if not any(called):
        return None
    answer_key(task.replace(tools=None, reference=None))
    pairs = zip(called, task.references, strict=True)
    references = tuple(calls.text if calls else words for calls, words in pairs)
    return AnswerKey(grader="judge" if task.grader == "judge" else "exact", references=references)


def _check_fields(task: Task, grader: GraderName | None) -> None:
    if task.json_schema is not None:
        check_schema(task.json_schema)
    shapes = {"tests": task.tests, "choices": task.choices, "schema": task.json_schema}
    if len(given := [name for name, value in shapes.items() if value]) > 1:
        raise UserError(f"{given[0]}: a task cannot have both {given[0]} and {given[1]}")
    if task.tests and grader != "code":
        raise UserError(f"grader: only the code grader runs tests, not {grader}")
    if grader == "code" and not task.tests and task.references:
        raise UserError("tests: the code grader needs tests to run, not a reference")
    if task.json_schema is not None and not kind_of(answer_form(task)).is_json:
        raise UserError(f"schema: the {grader} grader wants an answer that is not JSON")
    if grader == "json" and task.choices:
        raise UserError("grader: json cannot grade choices; use choice")
    if task.json_schema is None and any(not one.strip() for one in task.references):
        raise UserError("reference: must not be blank; leave it out if there is none")


def _check_signs(task: Task) -> None:
    """Refuses `(40)` and `40-`, which a spreadsheet means as -40 and a grader would read as 40."""
    for reference in map(str.strip, task.references):
        is_point = _POINT.fullmatch(reference)
        is_literal = task.grader == "exact" and reference.endswith("-")
        if (negative := with_leading_minus(reference)) and not (is_point or is_literal):
            raise UserError(
                f"reference: cannot tell whether {reference!r:.40} is negative; write "
                f"{negative:.40} or {negative[1:]:.40}, or read the file with --accounting"
                + ("; a point needs a space after its comma" if "," in reference else "")
            )


def _grader(task: Task) -> GraderName | None:
    chosen = (kind.grader_for(task) for kind in all_kinds())
    return task.grader or next(filter(None, chosen), None)
