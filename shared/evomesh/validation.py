"""The one check that every task passes, whether it came by bus, by HTTP or from a file."""

import re
from collections.abc import Mapping
from typing import TypeVar

from pydantic import ValidationError
from pydantic_core import PydanticSerializationError, from_json

from evomesh.data import Data
from evomesh.errors import TooLarge, UserError, explain
from evomesh.grading.expectation import answer_key
from evomesh.job import JobDefinition, check_unmixed
from evomesh.structures.registry import structure_named
from evomesh.task import JOB_PATTERN, MAX_TASK_BYTES, Task

D = TypeVar("D", bound=Data)
TOO_LARGE = f"the task is larger than the limit of {MAX_TASK_BYTES // 1024} KiB"
# JSON may spell a three-byte character with six bytes, and pad it with spaces.
MAX_BODY_BYTES = 4 * MAX_TASK_BYTES


def decode_fields(body: bytes, what: str = "the task") -> Mapping[str, object]:
    if len(body) > MAX_BODY_BYTES:
        raise TooLarge(TOO_LARGE)
    return decode_object(body, what)


def decode_object(body: bytes, what: str) -> Mapping[str, object]:
    try:
        fields = from_json(body, allow_inf_nan=False)
    except ValueError as error:
        raise UserError(f"{what} is not valid JSON: {error}") from error
    if not isinstance(fields, dict):
        raise UserError(f"{what} must be a JSON object")
    return fields


def parse_task(fields: Mapping[str, object]) -> Task:
    return check_task(validated(Task, fields))


def check_task(task: Task) -> Task:
    """Refuses a task that has the right fields, but is too large or cannot be run or graded."""
    try:
        size = len(task.model_dump_json(exclude_defaults=True).encode())
    except PydanticSerializationError as error:
        raise UserError("the task holds text that is not valid Unicode") from error
    if size > MAX_TASK_BYTES:
        raise TooLarge(TOO_LARGE)
    if task.structure is not None:
        structure_named(task.structure)
    check_unmixed(task)
    if task.job is None:  # else it is checked once its job has been looked up
        answer_key(task)
    return task


def check_job(name: str, definition: JobDefinition) -> None:
    """Refuses a job of which no task could be run."""
    if not re.fullmatch(JOB_PATTERN, name):
        raise UserError(
            "name: must be up to 64 letters, digits, _, . and -, the first a letter or a digit"
        )
    if name == "evomesh":
        raise UserError("name: evomesh is the pool's own name at the OpenAI API")
    check_task(definition.spelt_out(Task(prompt="?")))


def parse_as(kind: type[D], body: bytes, what: str) -> D:
    return validated(kind, decode_fields(body, what))


def validated(kind: type[D], fields: Mapping[str, object]) -> D:
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        raise UserError(explain(error)) from error
