"""What the HTTP API shows and takes of graded cases."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field, JsonValue

from evomesh.api.control import Snapshot
from evomesh.data import Data
from evomesh.task import JobName, Label, Task, Text

MOST_NEW_CASES = 1000
EXPORT_COLUMN = "case_uid"  # it marks the rows that `cases export` wrote
GradeSource = Literal["reference", "feedback", "silence", "import"]
CaseDoubt = Literal["changed", "retired"]  # a rule that bears on it, or its label


class NewCases(Data):
    """Labelled examples. Each is a task with its reference."""

    model_config = ConfigDict(extra="forbid")

    cases: Annotated[tuple[Task, ...], Field(min_length=1, max_length=MOST_NEW_CASES)]
    batch: Label | None = None  # a name by which they can be rolled back together
    more: bool = False  # more of the batch follows, and the classifier is fitted after the last


class Loaded(Data):
    stored: int
    known: int  # were there already, with the same answer
    # These two come with the last call of a batch.
    suspects: int = 0  # of its cases, or without a batch of its jobs', how many are suspect
    scarce: tuple[str, ...] = ()  # the choices that have too few examples


class CaseFilter(Data):
    model_config = ConfigDict(extra="forbid")

    search: str = ""  # words that the prompt or the id must hold
    job: str | None = None
    niche: str | None = None
    label: str | None = None
    batch: str | None = None
    doubted: bool = False  # only those that a new version of their job has put in doubt
    suspect: bool = False  # only those whose label is likely wrong, the likeliest first
    limit: int = Field(default=50, ge=1, le=1000)
    before: int | None = Field(default=None, ge=0, lt=2**63)  # the `next` of the page before


class CaseView(Data):
    id: str  # its task's, which an older case may share
    uid: str  # its own
    niche: str
    job: str  # a digest of its instruction and its form of answer
    job_name: str | None = None
    task: Task  # with the right answer as its reference, if that is known
    label: str | None
    doubt: CaseDoubt | None = None  # why it does not speak until it has been reviewed
    answer: str | None  # the pool's, unless it was loaded
    reward: float | None
    source: GradeSource
    given_by: str | None = None  # the name of the token that sent the feedback or the example
    batch: str | None
    time: float
    likelier: str | None = None  # in a list of suspects: the label that similar cases have


class CasePage(Data):
    cases: tuple[CaseView, ...]
    total: int
    next: int | None


class NewLabel(Data):
    model_config = ConfigDict(extra="forbid")

    reference: JsonValue


class LabelChange(Data):
    """Gives one or more labels a new name, or merges them into one that exists."""

    model_config = ConfigDict(extra="forbid")

    old: Annotated[tuple[Text, ...], Field(min_length=1)]
    new: Text
    merge: bool = False
    niche: Label | None = None  # needed if several niches have the label
    job: JobName | None = None  # stands for its niche


class Renamed(Data):
    niche: str
    cases: int  # that had one of the old labels
    undo: Snapshot  # of the pool just before


class Batch(Data):
    """The feedback or the examples of one file."""

    name: str
    time: float
    grades: int
    undone: int  # of those, how many a rollback has taken back
