"""What the HTTP API shows and takes of lessons."""

import time
from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field

from evomesh.api.cases import GradeSource
from evomesh.data import Data
from evomesh.task import Label, Text


class NewLesson(Data):
    """The operator's own lesson, for every agent."""

    model_config = ConfigDict(extra="forbid")

    text: Annotated[Text, Field(max_length=1000)]
    niche: Label | None = None  # None: it holds in every niche


LessonKind = Literal[
    "experience", "correction", "principle", "insight", "added", "playbook", "program", "method"
]


class Case(Data):
    """A graded task."""

    prompt: str
    instruction: str | None = None
    answer: str
    right: bool = True
    worked: bool = False  # its answer takes working out, so it is no model for a reply
    # Of a task with tools: its first calls and its check's words. `answer` is a user's, or empty.
    steps: str = Field(default="", exclude_if=lambda steps: not steps)


class Source(Data):
    task: str | None = None  # None: the operator added it
    agents: tuple[str, ...] = ()
    dreamt: bool = False  # its text is those agents' own
    comment: bool = False  # its text is the comment that came with feedback
    grade: GradeSource | None = None  # how its task was graded
    given_by: str | None = None  # the name of the token that gave it
    time: float = Field(default_factory=time.time)


class Record(Data):
    """How tasks went while a lesson was in a prompt."""

    uses: int = 0
    earned: float = 0
    expected: float = 0  # what the niche's tasks were earning at those times

    def __add__(self, other: Self) -> Self:
        return type(self)(
            uses=self.uses + other.uses,
            earned=self.earned + other.earned,
            expected=self.expected + other.expected,
        )


class Trial(Data):
    """How stored cases went with a dreamt lesson and without it."""

    verdict: Literal["passed", "rejected", "unfinished"] = "unfinished"
    failures: int = 0  # the cases that were wrong without it
    fixed: int = 0
    successes: int = 0  # the cases that were right without it
    broke: int = 0

    @property
    def passed(self) -> bool:
        return self.verdict == "passed"

    def __str__(self) -> str:
        return (
            f"{self.verdict}: fixed {self.fixed} of {self.failures} failures, "
            f"broke {self.broke} of {self.successes} successes"
        )


class ProgramTrial(Data):
    """How a dreamt program did on the stored cases that it was not written from."""

    verdict: Literal["passed", "rejected", "unfinished"] = "unfinished"
    field: tuple[str, ...] = ()  # the path of the one that it gives, if not the whole answer
    right: int = 0
    wrong: int = 0
    abstained: int = 0
    models: float | None = None  # their accuracy in the job at that time

    @property
    def passed(self) -> bool:
        return self.verdict == "passed"

    def __str__(self) -> str:
        where = f" in {'.'.join(self.field)}" if self.field else ""
        counts = f"{self.right} right, {self.wrong} wrong, {self.abstained} abstained"
        return f"{self.verdict}{where}: {counts}"


class NewTuning(Data):
    model_config = ConfigDict(extra="forbid")

    tokens: int = Field(ge=1)  # the most to spend


class Tuning(Data):
    """What tuning a job has done so far."""

    tokens: int = 0
    answered: int = 0  # examples that a model was asked, to find its mistakes
    programs: int = 0  # that were kept
    programs_tried: int = 0
    edits: int = 0  # of the playbook, that were kept
    edits_tried: int = 0
    method: str | None = None  # that proved better than the job's usual one
    stopped: str | None = None  # why it ended early

    def __str__(self) -> str:
        return (
            f"{self.tokens:,} tokens, {self.answered} examples asked, {self.programs} of "
            f"{self.programs_tried} programs and {self.edits} of {self.edits_tried} edits kept"
        ) + (f", now by the method {self.method}" if self.method else "")


class LessonView(Data):
    id: str
    kind: LessonKind
    niche: str | None  # None: it holds across niches
    text: str = ""
    case: Case | None = None
    source: Source
    trial: Trial | ProgramTrial | None = None  # only a dreamt lesson has one
    record: Record = Record()
    answers: int = 0  # that it was behind, graded or not, among the tasks that are kept
    holders: tuple[str, ...]
