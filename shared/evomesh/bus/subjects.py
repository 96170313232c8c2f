"""Each subject, its message and who may use it. Permissions and streams are derived from here."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

from evomesh.api.graph import InjectedFault, Probe, Topology
from evomesh.api.status import Event, Health, LogLine
from evomesh.data import Data
from evomesh.identities import (
    AGENT,
    AGENTS,
    CLIENT,
    CODREAM,
    DISPATCHERS,
    GATEWAY,
    GRADER,
    LIFECYCLE,
    META_SAG,
    OBSERVER,
    SERVICES,
    STRUCTURES,
    TEAMS,
    TOOLS,
)
from evomesh.messages import agent as talk
from evomesh.messages import monitoring
from evomesh.messages.admin import Erasure, Ping, Receipt
from evomesh.messages.graph import Grant, Lease, Order
from evomesh.messages.learning import (
    Covered,
    FaultyAgent,
    Graded,
    LessonRef,
    Lessons,
    Teaching,
    Texts,
    Vectors,
    Verdict,
)
from evomesh.messages.tools import ToolReply, ToolRequest
from evomesh.messages.work import Accepted, Answered, Finished, Teamed
from evomesh.records import Lesson, Operation
from evomesh.task import Feedback, Result, Task

M = TypeVar("M", bound=Data)
R = TypeVar("R", bound=Data)
_PLACEHOLDER = re.compile(r"<\w+>")


@dataclass(frozen=True)
class Subject(Generic[M]):
    """Core NATS: quick, and lost if nobody listens."""

    pattern: str
    message: type[M]
    publishers: tuple[str, ...]
    subscribers: tuple[str, ...]

    @cached_property
    def _template(self) -> str:
        return _PLACEHOLDER.sub("{}", self.pattern)

    def at(self, *tokens: str) -> str:
        """The subject with these tokens filled in, and wildcards for any that are left."""
        return self._template.format(*tokens, "*", "*")


class Queue(Subject[M]):
    """JetStream: on disk until each subscriber has acknowledged it."""

    @property
    def stream(self) -> str:
        return self.pattern.replace(".", "_")


@dataclass(frozen=True)
class Rpc(Subject[M], Generic[M, R]):
    """Request and reply."""

    reply: type[R]


SUBMIT = Queue("tasks.submit", Task, (CLIENT,), (GATEWAY,))
ACCEPTED = Queue("work.accepted", Accepted, (GATEWAY, TEAMS, STRUCTURES), (TEAMS,))
TEAMED = Queue("work.teamed", Teamed, (TEAMS,), (STRUCTURES,))
ANSWERED = Queue("work.answered", Answered, (STRUCTURES,), (GRADER,))
FINISHED = Queue("work.finished", Finished, (TEAMS, STRUCTURES, GRADER), (GATEWAY,))
DONE = Subject("tasks.done.<id>", Result, (GATEWAY,), (CLIENT, OBSERVER, GATEWAY, TOOLS))

# Learning is a chain, so that each step finds the one before it stored.
FEEDBACK = Queue("tasks.feedback", Feedback, (CLIENT,), (GATEWAY,))
VERDICT = Queue("learn.verdict", Verdict, (GATEWAY,), (GRADER,))
GRADED = Queue("learn.graded", Graded, (GRADER,), (TEAMS, META_SAG))
CREDITED = Queue("learn.credited", Graded, (TEAMS,), (STRUCTURES, CODREAM))
DREAM = Queue("learn.dream", Graded, (CODREAM,), (CODREAM,))
TEACH = Queue("learn.teach", Teaching, (CODREAM,), (AGENTS,))
REMEMBERED = Queue("learn.remembered", Graded, (AGENTS,), (LIFECYCLE,))

OBSERVED = Queue("watch.session", monitoring.Observations, (STRUCTURES,), (META_SAG,))
INVESTIGATION = Queue("watch.inquiry", monitoring.Investigation, (META_SAG,), (META_SAG,))
RETRACT = Queue("watch.recall", FaultyAgent, (META_SAG,), (AGENTS,))
RETIRE = Queue("watch.retire", FaultyAgent, (META_SAG,), (LIFECYCLE,))

MESH = Subject("mesh.<from>.<to>", talk.Envelope, (AGENT,), (AGENT, OBSERVER, GATEWAY))
TOOL = Subject("tools.<agent>.<server>", ToolRequest, (AGENT,), (TOOLS,))
TOOL_REPLY = Subject("down.<agent>.tool", ToolReply, (TOOLS,), (AGENT,))
ASSIGN = Subject("down.<agent>.assign", talk.Assignment, DISPATCHERS, (AGENT,))
ABSENT = Subject("down.<agent>.absent", talk.Absence, DISPATCHERS, (AGENT,))
DISMISS = Subject("down.<agent>.dismiss", talk.Dismissal, DISPATCHERS, (AGENT,))
INJECT_FAULT = Subject("down.<agent>.sabotage", InjectedFault, (GATEWAY,), (AGENT,))
PROBE = Subject("down.<agent>.probe", Probe, (GATEWAY,), (AGENT,))
WORKING = Subject("up.<agent>.working", talk.Heartbeat, (AGENT,), DISPATCHERS)
DENIED = Subject("up.<agent>.denied", talk.Denial, (AGENT,), DISPATCHERS)
REPORTS = {
    name: Subject(f"up.<agent>.{name}", talk.Report, (AGENT,), (name,)) for name in DISPATCHERS
}

LEASE = Rpc("graph.lease", Lease, (TEAMS, STRUCTURES, CODREAM), (META_SAG,), Grant)
ORDER = Rpc("graph.order", Order, (GATEWAY,), (META_SAG,), Topology)
COVERED = Rpc("lessons.covered", Graded, (CODREAM,), (AGENTS,), Covered)
GRADE_EXAM = Rpc("mark", monitoring.ExamAnswer, (META_SAG,), (GRADER,), monitoring.ExamGrade)
EMBED = Rpc("embed", Texts, (STRUCTURES, AGENTS), (GATEWAY,), Vectors)
INHERIT = Rpc("inherit.<service>", Operation, (LIFECYCLE,), (TEAMS, AGENTS), Receipt)
ADD_LESSON = Rpc("lessons.add", Lesson, (GATEWAY,), (AGENTS,), Receipt)
DELETE_LESSON = Rpc("lessons.forget", LessonRef, (GATEWAY,), (AGENTS,), Lessons)
IMPORT = Rpc("import.<service>", Ping, (GATEWAY,), SERVICES, Receipt)
ERASE = Rpc("erase.<service>", Erasure, (GATEWAY,), SERVICES, Receipt)
HEALTH = Rpc("health.<service>", Ping, (GATEWAY,), SERVICES, Health)
EVENT = Subject("events.<kind>", Event, SERVICES, (OBSERVER, GATEWAY))
LOG_WANTED = Subject("logs.<service>.wanted", Ping, (GATEWAY,), SERVICES)
LOG = Subject("logs.<service>.line", LogLine, SERVICES, (GATEWAY,))

ALL: tuple[Subject[Any], ...] = (
    *(value for value in list(globals().values()) if isinstance(value, Subject)),
    *REPORTS.values(),
)
QUEUES = tuple(subject for subject in ALL if isinstance(subject, Queue))
# The steps that follow a result, in order, each as a queue and its consumer.
CASE_CHAIN = ((ANSWERED, GRADER), (GRADED, TEAMS), (CREDITED, CODREAM), (TEACH, AGENTS))
GRADE_CHAIN = (
    *((VERDICT, GRADER), (ANSWERED, GRADER), (GRADED, TEAMS), (CREDITED, STRUCTURES)),
    *((CREDITED, CODREAM), (TEACH, AGENTS), (REMEMBERED, LIFECYCLE)),
)
WORK_CHAIN = ((ACCEPTED, TEAMS), (TEAMED, STRUCTURES))
LEARNING_CHAIN = (
    *((FEEDBACK, GATEWAY), (VERDICT, GRADER), (ANSWERED, GRADER), (FINISHED, GATEWAY)),
    *((GRADED, TEAMS), (CREDITED, STRUCTURES), (CREDITED, CODREAM), (DREAM, CODREAM)),
    *((TEACH, AGENTS), (REMEMBERED, LIFECYCLE)),
    # Inquiries come twice, since one may open another.
    *(
        (OBSERVED, META_SAG),
        (GRADED, META_SAG),
        (INVESTIGATION, META_SAG),
        (INVESTIGATION, META_SAG),
    ),
    *((RETRACT, AGENTS), (RETIRE, LIFECYCLE)),
)

CLIENT_INBOX = "_INBOX"


def inbox(service: str) -> str:
    """Apart from the client's, which would otherwise see what services pull from the streams."""
    return f"inbox.{service}"
