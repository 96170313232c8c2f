"""Derives from a task the form that agents are told, and the key that only the grader sees."""

import json
import re
from contextlib import suppress

from pydantic import JsonValue

from evomesh.answers.parse.choices import choice_named, listed_options
from evomesh.answers.parse.formulas import read_math
from evomesh.answers.parse.json_text import decoded
from evomesh.answers.parse.numbers import with_leading_minus
from evomesh.answers.parse.tool_calls import read_calls
from evomesh.answers.parse.wording import is_letter, option_letter
from evomesh.answers.schema.time_limit import seconds_left, time_limit
from evomesh.answers.spec.fitting import mended, read_json
from evomesh.answers.spec.form import AnswerForm
from evomesh.answers.spec.grader_choice import choose_grader
from evomesh.answers.spec.key import AnswerKey
from evomesh.answers.spec.partial import partial_violation
from evomesh.answers.spec.python_tests import runnable_tests
from evomesh.answers.spec.schemas import Schema, check_schema
from evomesh.errors import UserError
from evomesh.task import BUILT_IN_GRADERS, GraderName, Task
from evomesh.tools import Toolset

_SHORT_WORDS = 20
# Such as (3,5), but not (1,234), whose comma may group thousands.
_POINT = re.compile(r"\((?![1-9]\d{0,2}(?:,\d{3})++[.)])[\d.]++(?:,[\d.]++)++\)")


def answer_form(task: Task) -> AnswerForm:
    if task.tools:  # the form must not give away whether the reference is a call
        plain = task.replace(tools=None, reference=None)
        return answer_form(plain).replace(tools=task.tools)
    grader = task.grader or choose_grader(task)
    if grader == "code":
        return AnswerForm(kind="code")
    if task.choices or (grader == "choice" and listed_options(task.prompt)):
        return _choice_form(task)
    if task.json_schema is not None or grader == "json":
        return AnswerForm(kind="json", json_schema=task.json_schema)
    if grader == "math":
        return AnswerForm(kind="math")
    if grader in ("exact", "f1", "choice") and all(map(_is_short, task.references)):
        return AnswerForm(kind="short")
    return AnswerForm(kind="text")


@time_limit()
def answer_key(task: Task) -> AnswerKey | None:
    """Returns the task's key, if any. It raises UserError if the task could never be graded."""
    if task.tools and (key := _key_of_calls(task, task.tools)):
        return key
    grader = task.grader or choose_grader(task)
    _check_fields(task, grader)
    if grader is None:
        return None
    if grader == "code":
        return AnswerKey(grader=grader, tests=runnable_tests(task.tests)) if task.tests else None
    if grader not in BUILT_IN_GRADERS:
        return AnswerKey(grader=grader, references=task.references)
    form = answer_form(task)
    if form.kind not in ("choice", "json") and grader != "judge":
        _check_signs(task)
    references = _references(task, form, by_field=grader == "json")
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
    if task.json_schema is not None and answer_form(task).kind != "json":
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


def _is_short(reference: str) -> bool:
    return "\n" not in reference.strip() and len(reference.split()) <= _SHORT_WORDS


def _choice_form(task: Task) -> AnswerForm:
    options = listed_options(task.prompt)
    choices = tuple(dict.fromkeys(task.choices or options))
    by_letter = {option_letter(label)[0]: text for label, text in options.items()}
    texts: tuple[str, ...] = ()
    if by_letter and all(map(is_letter, choices)):
        texts = tuple(by_letter.get(option_letter(choice)[0], "") for choice in choices)
    table = task.choices if isinstance(task.choices, dict) else {}
    described = tuple(sorted((one, text.strip()) for one, text in table.items() if text.strip()))
    return AnswerForm(kind="choice", choices=choices, option_texts=texts, descriptions=described)


def _references(task: Task, form: AnswerForm, *, by_field: bool) -> tuple[str, ...]:
    """Returns each reference, spelt as a right answer would be read."""
    match form.kind:
        case "choice":
            return tuple(_choice(one, form) for one in task.references)
        case "json":
            return _json_references(task.reference, form.json_schema, by_field=by_field)
        case "math":
            return tuple(map(_math, task.references))
        case _:
            return tuple(one.strip() for one in task.references)


def _choice(reference: str, form: AnswerForm) -> str:
    seconds_left()  # there may be thousands of references, and of choices
    if choice := choice_named(reference, form):
        return choice
    raise UserError(f"reference: {reference!r:.80} is not one of the choices")


def _math(reference: str) -> str:
    for text in (reference, f"Answer: {reference}"):
        with suppress(ValueError):
            return read_math(text)
    raise UserError("reference: the math grader finds no number or formula in it")


def _json_references(
    reference: JsonValue, schema: Schema | None, *, by_field: bool
) -> tuple[str, ...]:
    read = _named_fields if by_field else _json
    if reference is None:
        return ()
    if not isinstance(reference, list):
        return (read(reference, schema),)
    # A list is one answer if it can be. With no schema to tell, a list of objects is several.
    if schema is not None or not any(isinstance(decoded(one), dict | list) for one in reference):
        with suppress(UserError):
            return (_json(reference, schema),)
    try:
        return tuple(read(one, schema) for one in reference)
    except UserError:
        if schema is not None and schema.get("type") == "array":
            return (_json(reference, schema),)  # fails too, with the more telling message
        raise


def _named_fields(reference: JsonValue, schema: Schema | None) -> str:
    """Reads a whole answer, or only some of its fields."""
    try:
        return _json(reference, schema)
    except UserError:
        if not isinstance(named := decoded(reference), dict) or not named:
            raise
    if problem := partial_violation(named := mended(named, schema), schema):
        raise UserError(f"reference: it does not fit the schema ({problem})")
    return json.dumps(named, ensure_ascii=False)


def _json(reference: JsonValue, schema: Schema | None) -> str:
    unread = decoded(reference)
    if schema is None and isinstance(unread, str) and unread.lstrip().startswith(("{", "[")):
        raise UserError("reference: it starts like JSON, but is not valid JSON")
    problems = []
    for value in (decoded(reference), reference):
        try:
            return read_json(json.dumps(value), schema)
        except ValueError as error:
            problems.append(str(error).partition(": ")[2].removesuffix("."))
    raise UserError(f"reference: it does not fit the schema ({problems[0] or 'not valid JSON'})")
