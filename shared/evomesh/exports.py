"""An export: what a pool has learned, and nothing of its keys or its ungraded tasks."""

from typing import Literal, Self

from pydantic import Field, model_validator

from evomesh.answers.spec.key import AnswerKey
from evomesh.api.cases import CaseDoubt, GradeSource
from evomesh.api.lessons import ProgramTrial, Record, Trial
from evomesh.data import Data
from evomesh.job import JobHistory
from evomesh.messages.work import Scores, TaskSpec, Teamwork
from evomesh.records import DEFAULT_TENANT, NicheCentre, NicheRecord, Roster, Vector
from evomesh.task import GraderName
from evomesh.text import sha256_hex

FORMAT_VERSION = 3
WrittenKind = Literal[
    "principle", "insight", "added", "reflection", "playbook", "program", "method"
]


class ExportedCase(Data):
    spec: TaskSpec
    tags: tuple[str, ...] = ()  # salted digests
    grader: GraderName | None = None
    key: AnswerKey | None = None
    teamwork: Teamwork | None = None  # None: it was loaded, not answered
    shown: tuple[str, ...] = ()  # the cases and lessons that its prompts held
    scores: Scores | None  # None: it is here only because a persona was written from it
    source: GradeSource
    doubt: CaseDoubt | None = None
    given: float
    given_by: str | None = None
    holders: tuple[str, ...] = ()  # under the paper preset
    uses: Record = Record()


class ExportedLesson(Data):
    uid: str = Field(pattern=r"^[0-9a-f]{16}$")
    kind: WrittenKind
    niche: str | None
    text: str
    case: str | None  # the uid of the case that it came from
    other_cases: tuple[str, ...] = ()  # the other failures that it was dreamt from
    trial: Trial | ProgramTrial | None = None
    authors: tuple[str, ...] = ()
    holders: tuple[str, ...] | None  # None: every agent
    time: float
    vector: Vector | None = None
    closed_only: bool = False  # it is shown only for tasks whose answer is closed
    uses: Record = Record()


class Export(Data):
    evomesh_export: Literal[3] = 3  # the format version
    tenant: str = DEFAULT_TENANT
    roster: Roster
    niches: dict[str, NicheCentre] = Field(default_factory=dict)
    records: dict[str, NicheRecord] = Field(default_factory=dict)  # by niche
    jobs: tuple[JobHistory, ...] = ()
    cases: tuple[ExportedCase, ...] = ()
    lessons: tuple[ExportedLesson, ...] = ()

    @model_validator(mode="after")
    def _holds_together(self) -> Self:
        agents = self.roster.agents
        if not agents or any(name != agent.id for name, agent in agents.items()):
            raise ValueError("its roster has no agents, or wrong ids")
        cases = {case.spec.case for case in self.cases}
        if len(cases) < len(self.cases) or len({one.uid for one in self.lessons}) < len(
            self.lessons
        ):
            raise ValueError("it holds a case or a lesson twice")
        graded = {case.spec.case for case in self.cases if case.scores}
        sources = {uid for one in self.lessons for uid in (one.case, *one.other_cases)}
        if not sources <= {None, *graded}:
            raise ValueError("one of its lessons comes from a case that it lacks")
        return self


def salted(salt: str, digest: str) -> str:
    """Gives what is stored and exported of a tag, from its plain digest."""
    return sha256_hex(salt + digest)[:32]
