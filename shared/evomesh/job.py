"""A named job: a question that recurs, and the versions of its definition."""

from typing import Annotated, Self

from pydantic import ConfigDict, Field, model_validator

from evomesh.data import Data
from evomesh.errors import UserError
from evomesh.task import Choices, GraderName, JobName, Label, Schema, Task

# The fields of a task that its job takes the place of.
QUESTION = ("instruction", "choices", "json_schema", "grader")


class JobDefinition(Data):
    """What a user writes."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    instruction: str | None = None
    choices: Choices = ()
    json_schema: Schema | None = Field(default=None, alias="schema")
    grader: GraderName | None = None
    check: GraderName | None = None
    niche: Label | None = None
    thrift: Annotated[float, Field(ge=0, le=1)] | None = None  # in place of the pool's
    max_error: Annotated[float, Field(ge=0.001, lt=1)] | None = None  # among the trusted answers

    @model_validator(mode="after")
    def _asks_something(self) -> Self:
        if not any(getattr(self, name) for name in QUESTION):
            raise ValueError("a job needs an instruction, choices, a schema or a grader")
        return self

    def spelt_out(self, task: Task) -> Task:
        """Gives the task as it would be without a job to name."""
        question = {name: getattr(self, name) for name in QUESTION}
        return task.replace(**question, job=None, niche=task.niche or self.niche)


class Job(JobDefinition):
    """A job, as one of its versions defines it."""

    name: JobName
    version: int
    niche_in_use: str | None  # None: its tasks are placed by their subjects
    checking: bool = False  # the pool is finding out which of its inherited cases still hold

    @property
    def definition(self) -> JobDefinition:
        return JobDefinition(**{name: getattr(self, name) for name in JobDefinition.model_fields})


class JobVersion(Data):
    version: int = Field(ge=1, lt=2**31)
    definition: JobDefinition


class JobHistory(Data):
    """A job as an export holds it."""

    name: JobName
    niche: str | None
    checking_since: int | None = Field(default=None, ge=1, lt=2**31)  # a version
    versions: Annotated[tuple[JobVersion, ...], Field(min_length=1)]


def check_unmixed(task: Task) -> None:
    """Refuses a task that names a job and also says what the job would."""
    if task.job and (own := [n for n in QUESTION if getattr(task, n) not in (None, ())]):
        raise UserError(
            f"job: {task.job!r} gives its tasks their instruction and form of answer, so leave out "
            f"the task's own {' and '.join(name.removeprefix('json_') for name in own)}"
        )


def unknown_job(name: str) -> str:
    return f"No job is named {name[:64]!r}; `evomesh jobs` lists them."
