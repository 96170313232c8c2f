"""What agents say and hear: to each other, and to the service that gave them work."""

from typing import Literal

from pydantic import Field, JsonValue

from evomesh.api.tasks import TraceEntry
from evomesh.data import Data
from evomesh.messages.briefing import PromptMemory
from evomesh.messages.check import CheckResult
from evomesh.messages.learning import Graded
from evomesh.messages.plan import Plan
from evomesh.messages.work import TaskSpec, Team
from evomesh.task import Route, Tokens
from evomesh.tools import ToolCall

HEARTBEAT_SECONDS = 1.0
PROPOSAL = "[Proposed call] "  # begins an answer that asks for a change, which no team makes itself


class Note(Data):
    """One member's words to another. An empty note says that it has nothing to offer."""

    text: str = ""
    answer: str | None = None
    method: str | None = None  # behind its answer, unless that is the kind of answer's own
    accepts: bool = False
    witness: str | None = None  # equal for identical calls to a model that samples no differently
    check: CheckResult | None = None

    @property
    def proposes(self) -> bool:
        return self.answer is not None and self.answer.startswith(PROPOSAL)


class Envelope(Data):
    """A note on the mesh. It names no sender: the subject does, and the broker vouches for it."""

    task_id: str
    session: str
    note: Note


class Solving(Data):
    kind: Literal["solving"] = "solving"
    spec: TaskSpec
    path: Route
    structure: str
    rounds: int
    plan: Plan = Field(default_factory=Plan)
    allowance: int | None = None  # the tokens that each member may spend
    timeout_scale: float | None = None  # times the usual limit on a hanging call; None for no limit
    memory: dict[str, PromptMemory] = Field(default_factory=dict)  # by member
    refusals: tuple[str, ...] = ()  # as in `Accepted`
    exam: bool = False  # its answer is never used
    model: str | None = None  # for an examination, in place of the agent's own
    urgent: bool = True  # False: it gives way to answers that users wait for


class Dreaming(Data):
    kind: Literal["dreaming"] = "dreaming"
    graded: Graded
    principles: int
    urgent: Literal[False] = False


class Consultation(Data):
    kind: Literal["consultation"] = "consultation"
    request: str
    reply_schema: dict[str, JsonValue] | None  # None: the reply is plain text
    urgent: bool  # a task is waiting for it
    model: str | None = None  # the one to ask, if not the agent's own
    task: str | None = None  # whose log lines and trace it belongs to


Work = Solving | Dreaming | Consultation


class Assignment(Data):
    session: str  # one team's one try at a piece of work
    dispatcher: str
    team: Team
    seconds: float
    work: Work = Field(discriminator="kind")


class DreamResult(Data):
    """What a dream comes to."""

    lesson: str = Field(min_length=1)
    everywhere: bool
    authors: Team


class Absence(Data):
    """A notice that nothing more will come from this member, so nobody need wait for it."""

    session: str
    member: str


class Dismissal(Data):
    session: str


class Heartbeat(Data):
    sessions: tuple[str, ...]


class Denial(Data):
    """A notice that the broker refused this agent's publish to a teammate."""

    receiver: str


class Fault(Data):
    """Why a member gave nothing usable."""

    # A limit is of time or of tokens. Neither it nor a tool's failure is the model's doing.
    kind: Literal["errors", "hangs", "malformed", "limit", "tool"]
    error: str
    may_pass: bool = False  # an outage, and not a wrong setting
    partial: str | None = None  # what a reply held when a limit on its tokens cut it off


class Report(Data):
    session: str
    answer: str | None = None  # the team's, from the anchor
    own: Note | None = None  # its answer before it read a teammate, if its role gives one
    proposal: Note | None = None  # the last change that it proposed
    used_tools: bool = False  # its model has read a result of the pool's tools
    first_calls: tuple[ToolCall, ...] = ()  # those that it made before it had read anything
    has_changed: bool = False  # it has tried to change the world
    model: str
    model_seconds: float = 0
    fault: Fault | None = None
    tokens: Tokens = Field(default_factory=Tokens)
    trace: tuple[TraceEntry, ...] = ()
