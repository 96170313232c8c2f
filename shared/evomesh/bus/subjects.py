"""Each subject, its message and who may use it. Permissions and streams are derived from here."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

from evomesh.api import cases, control, review
from evomesh.api.graph import InjectedFault, Probe, Topology
from evomesh.api.lessons import LessonView, ProgramTrial, Tuning
from evomesh.api.reports import JobReport
from evomesh.api.status import Event, Health, LogLine, Progress
from evomesh.api.tasks import FeedRequest, PromptView, TraceEntry
from evomesh.api.versions import JobTrial, SimilarJob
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
    MEMORY,
    META_SAG,
    OBSERVER,
    SERVICES,
    STRUCTURES,
    TEAMS,
    TENANT,
    TOOLS,
)
from evomesh.job import Job, JobVersion
from evomesh.messages import agent as talk
from evomesh.messages import dreams, learning, memory, monitoring, requests, versions
from evomesh.messages.admin import Backup, Erasure, InHand, Ping, Receipt, RequestId
from evomesh.messages.check import CheckRequest, CheckResult
from evomesh.messages.graph import Grant, Lease, Order
from evomesh.messages.learning import FaultyAgent
from evomesh.messages.programs import Printed, Program
from evomesh.messages.requests import Many, Named
from evomesh.messages.tools import Intent, Intention, Permit, ToolReply, ToolRequest
from evomesh.messages.work import Accepted, Answered, Finished, TaskSpec, Teamed
from evomesh.records import DEFAULT_TENANT, Operation, Roster
from evomesh.task import Feedback, Result, Task

M = TypeVar("M", bound=Data)
R = TypeVar("R", bound=Data)
_PLACEHOLDER = re.compile(r"<\w+>")


@dataclass(frozen=True)
class Subject(Generic[M]):
    """A subject of core NATS, whose messages are quick, and lost if nobody listens."""

    pattern: str
    message: type[M]
    publishers: tuple[str, ...]
    subscribers: tuple[str, ...]

    @cached_property
    def _template(self) -> str:
        return _PLACEHOLDER.sub("{}", self.pattern)

    def at(self, *tokens: str) -> str:
        """Gives the subject with these tokens filled in, and wildcards for any that are left."""
        return self._template.format(*tokens, "*", "*")


class Queue(Subject[M]):
    """A JetStream subject, whose messages are on disk until each subscriber acknowledges them."""

    @property
    def stream(self) -> str:
        return re.sub("[<>]", "", self.pattern).replace(".", "_")


@dataclass(frozen=True)
class Rpc(Subject[M], Generic[M, R]):
    """A subject for requests, each of which gets a reply."""

    reply: type[R]


def _to_memory(name: str, message: type[M], reply: type[R], *askers: str) -> Rpc[M, R]:
    return Rpc(f"memory.{name}", message, askers or (GATEWAY,), (MEMORY,), reply)


SUBMIT = Queue("tasks.submit", Task, (CLIENT,), (GATEWAY,))
ACCEPTED = Queue("work.unassigned", Accepted, (MEMORY, TEAMS, STRUCTURES), (TEAMS,))
IN_TURN = Queue("work.in-turn", Accepted, (MEMORY,), (TEAMS,))  # new tasks, in a shared pool
TEAMED = Queue("work.assigned", Teamed, (TEAMS,), (STRUCTURES,))
UNASSESSED = Queue("work.unassessed", Answered, (STRUCTURES,), (MEMORY,))
ANSWERED = Queue("work.ungraded", Answered, (MEMORY,), (GRADER,))
FINISHED = Queue("work.ended", Finished, (MEMORY, TEAMS, STRUCTURES, GRADER), (MEMORY,))
DONE = Subject("tasks.done.<id>", Result, (MEMORY, GATEWAY), (CLIENT, OBSERVER, GATEWAY, TOOLS))

FEEDBACK = Queue("tasks.feedback", Feedback, (CLIENT,), (GATEWAY,))
# Those three are the default tenant's. Every other tenant has the same under its own name.
TENANT_SUBMIT = Queue("tenants.<tenant>.tasks.submit", Task, (TENANT,), (GATEWAY,))
TENANT_FEEDBACK = Queue("tenants.<tenant>.tasks.feedback", Feedback, (TENANT,), (GATEWAY,))
TENANT_DONE = Subject(
    "tenants.<tenant>.tasks.done.<id>", Result, DONE.publishers, (TENANT, OBSERVER, GATEWAY, TOOLS)
)
RESULTS = Subject("tasks.results", FeedRequest, (CLIENT,), (GATEWAY,))
TENANT_RESULTS = Subject("tenants.<tenant>.tasks.results", FeedRequest, (TENANT,), (GATEWAY,))
INTAKE: tuple[Queue[Any], ...] = (SUBMIT, TENANT_SUBMIT, FEEDBACK, TENANT_FEEDBACK)
REGRADE = Queue("learn.regrade", learning.Regrade, (MEMORY,), (GRADER,))
REGRADED = Queue("learn.regraded", learning.Regraded, (GRADER,), (MEMORY,))
DREAM = Queue("learn.dreams", learning.GradeRef, (CODREAM,), (CODREAM,))
# Each tells those behind it that memory's log has grown, or that it has followed the log further.
ADVANCED = {
    name: Subject(f"learn.advanced.{name}", learning.Cursor, (name,), behind)
    for name, behind in {
        MEMORY: (TEAMS, META_SAG, STRUCTURES),
        TEAMS: (STRUCTURES, CODREAM),
        CODREAM: (LIFECYCLE,),
    }.items()
}
# Memory has changed by more than tasks coming and ending, so what it has attached may be wrong.
REVISED = Subject("learn.revised", Ping, (MEMORY,), (STRUCTURES, GATEWAY))

OBSERVED = Queue("watch.sessions", monitoring.Observations, (STRUCTURES,), (META_SAG,))
INVESTIGATION = Queue("watch.inquiry", monitoring.Investigation, (META_SAG,), (META_SAG,))
RETRACT = Queue("watch.retract", FaultyAgent, (META_SAG,), (MEMORY,))
RETIRE = Queue("watch.retire", FaultyAgent, (META_SAG,), (LIFECYCLE,))

MESH = Subject("mesh.<from>.<to>", talk.Envelope, (AGENT,), (AGENT, OBSERVER, GATEWAY))
TOOL = Subject("tools.<agent>.<server>", ToolRequest, (AGENT,), (TOOLS,))
TOOL_REPLY = Subject("down.<agent>.tool", ToolReply, (TOOLS,), (AGENT,))
ASSIGN = Subject("down.<agent>.assign", talk.Assignment, DISPATCHERS, (AGENT,))
ABSENT = Subject("down.<agent>.absent", talk.Absence, DISPATCHERS, (AGENT,))
DISMISS = Subject("down.<agent>.dismiss", talk.Dismissal, DISPATCHERS, (AGENT,))
INJECT_FAULT = Subject("down.<agent>.fault", InjectedFault, (GATEWAY,), (AGENT,))
PROBE = Subject("down.<agent>.probe", Probe, (GATEWAY,), (AGENT,))
WORKING = Subject("up.<agent>.working", talk.Heartbeat, (AGENT,), DISPATCHERS)
DENIED = Subject("up.<agent>.denied", talk.Denial, (AGENT,), DISPATCHERS)
REPORTS = {
    name: Subject(f"up.<agent>.{name}", talk.Report, (AGENT,), (name,)) for name in DISPATCHERS
}

# An agent has come or gone, or its status has changed.
ROSTER_CHANGED = Subject("roster.changed", Ping, (LIFECYCLE, META_SAG), (META_SAG, AGENTS))
LEASE = Rpc("graph.lease", Lease, (TEAMS, STRUCTURES, CODREAM), (META_SAG,), Grant)
ORDER = Rpc("graph.order", Order, (GATEWAY,), (META_SAG,), Topology)
ADMIT_KEYS = Rpc("graph.keys", Ping, (GATEWAY,), (META_SAG,), Receipt)
VET = Rpc("exam.vet", monitoring.Vetting, (STRUCTURES,), (META_SAG,), monitoring.Distrusted)
GRADE_EXAM = Rpc(
    "exam.grade", monitoring.ExamAnswer, (META_SAG, CODREAM), (GRADER,), monitoring.ExamGrade
)
RUN_PROGRAM = Rpc("sandbox.run", Program, (AGENTS, TEAMS, MEMORY, CODREAM), (GRADER,), Printed)
CHECK = Rpc("grade.check", CheckRequest, (AGENTS, STRUCTURES, MEMORY), (GRADER,), CheckResult)

RETRIEVE = _to_memory(
    "retrieve", memory.RetrievalQuery, memory.Retrieved, STRUCTURES, META_SAG, CODREAM
)
BANK = _to_memory("bank", TaskSpec, memory.LeadLearnRecords, STRUCTURES)
EVIDENCE = _to_memory("evidence", memory.CaseRef, learning.Evidence, GRADER)
CHANGES = _to_memory("changes", learning.Span, learning.HistoryChanges, TEAMS)
HISTORY = _to_memory("history", learning.HistoryQuery, learning.History, TEAMS)
GRADES = _to_memory("grades", learning.Span, learning.Grades, STRUCTURES, CODREAM, META_SAG)
GRADE = _to_memory("grade", learning.GradeRef, Many[learning.Graded], CODREAM)
REVIEW_FAILURE = _to_memory("review-failure", learning.GradeRef, learning.Covered, CODREAM)
CLUSTER = _to_memory("cluster", dreams.ClusterQuery, Many[dreams.Cluster], CODREAM)
PROGRAM_BRIEF = _to_memory(
    "programs.brief", dreams.ProgramQuery, Many[dreams.ProgramBrief], CODREAM
)
TRY_PROGRAM = _to_memory("programs.try", dreams.NewProgram, ProgramTrial, CODREAM)
STUDY = _to_memory("study", Named, dreams.Study, CODREAM)
TUNE = Rpc("learn.tune", dreams.TuneRequest, (GATEWAY,), (CODREAM,), Tuning)
TEACH = _to_memory("teach", learning.Teaching, Receipt, STRUCTURES, CODREAM)
EXAM_CASES = _to_memory("exam", memory.ExamQuery, memory.ExamCases, META_SAG)
OVERVIEW = _to_memory("overview", memory.OverviewQuery, memory.Overview, LIFECYCLE, GATEWAY)
LESSON_PAIRS = _to_memory("pairs", Operation, memory.LessonPairs, LIFECYCLE)
INHERIT = _to_memory("inherit", memory.Inheritance, learning.Cursor, LIFECYCLE)

INTEND = _to_memory("intend", Intention, Permit, TOOLS, AGENTS)
SETTLE = _to_memory("settle", Intent, Receipt, TOOLS, AGENTS)
ACCEPT = _to_memory("tasks.accept", requests.Submission, Result)
RETRY = _to_memory("tasks.retry", Named, Result)
TASK = _to_memory("tasks.get", Named, requests.TaskState)
TASKS = _to_memory("tasks.list", requests.TaskQuery, Many[requests.TaskState])
FEED = _to_memory("tasks.feed", requests.FeedQuery, Many[requests.FeedEntry])
TRACE = _to_memory("tasks.trace", Named, Many[TraceEntry])
PROMPTS = _to_memory("tasks.prompts", requests.PromptQuery, Many[PromptView])
GIVE_FEEDBACK = _to_memory("tasks.feedback", requests.FeedbackRequest, Result)
PROGRESS = _to_memory("tasks.progress", requests.FiguresQuery, Progress)
TOTALS = _to_memory("tasks.totals", Ping, requests.Totals)
SEARCH = _to_memory("review.search", requests.SearchQuery, review.TaskPage)
DETAILS = _to_memory("review.details", Named, review.TaskDetails)
REVIEW_QUEUE = _to_memory("review.queue", requests.QueueQuery, review.ReviewQueue)
UNDO_FEEDBACK = _to_memory("review.undo", requests.UndoRequest, review.TaskDetails)
JOBS = _to_memory("review.jobs", requests.FiguresQuery, Many[review.JobFigures])
JOB_REPORT = _to_memory("jobs.report", requests.ReportQuery, JobReport)
DAILY_REPORTS = _to_memory("jobs.daily", memory.ForTenant, Many[JobReport])
NAMED_JOBS = _to_memory("jobs.list", memory.ForTenant, Many[Job])
JOB = _to_memory("jobs.get", Named, Job)
APPLY_JOB = _to_memory("jobs.apply", requests.JobRequest, Job)
JOB_VERSIONS = _to_memory("jobs.versions", Named, Many[JobVersion])
ROLL_BACK_JOB = _to_memory("jobs.rollback", versions.RollbackRequest, Job)
SIMILAR_JOBS = _to_memory("jobs.similar", requests.JobRequest, Many[SimilarJob])
TRY_JOB = Rpc("jobs.try", versions.TrialQuery, (GATEWAY,), (CODREAM,), JobTrial)
TRIAL_CASES = _to_memory("jobs.trial", versions.TrialQuery, versions.Replay, CODREAM)
RECHECK_DUE = Subject("jobs.recheck", Ping, (MEMORY,), (CODREAM,))
RECHECKS = _to_memory("jobs.rechecks", Ping, Many[versions.Replay], CODREAM)
RECHECKED = _to_memory("jobs.rechecked", versions.Findings, Receipt, CODREAM)
LOAD_CASES = _to_memory("cases.load", requests.LoadRequest, cases.Loaded)
CASES = _to_memory("cases.list", requests.CaseQuery, cases.CasePage)
CASE = _to_memory("cases.get", Named, cases.CaseView)
RELABEL = _to_memory("cases.relabel", requests.FeedbackRequest, Receipt)
DELETE_CASE = _to_memory("cases.delete", Named, control.Forgotten)
RENAME = _to_memory("cases.rename", requests.RenameRequest, cases.Renamed)
LESSONS = _to_memory("lessons.list", requests.LessonQuery, Many[LessonView])
ADD_LESSON = _to_memory("lessons.add", requests.LessonRequest, LessonView)
DELETE_LESSON = _to_memory("lessons.delete", Named, Many[str])
FLUSH = _to_memory("admin.flush", Ping, Receipt)
MEMORY_STATUS = _to_memory("admin.status", memory.ForTenant, requests.MemoryStatus)
FREEZE = _to_memory("admin.freeze", requests.FreezeRequest, control.Freeze)
SNAPSHOTS = _to_memory("admin.snapshots", memory.ForTenant, Many[control.Snapshot])
TAKE_SNAPSHOT = _to_memory("admin.snapshot", requests.SnapshotRequest, control.Snapshot)
DELETE_SNAPSHOT = _to_memory("admin.delete-snapshot", Named, control.Snapshot)
ROLLBACK = _to_memory("admin.rollback", Named, control.Rollback)
BATCHES = _to_memory("admin.batches", memory.ForTenant, Many[cases.Batch])
ROLLBACK_BATCH = _to_memory("admin.rollback-batch", Named, control.BatchRollback)
FORGET = _to_memory("admin.forget", requests.ForgetRequest, control.Forgotten)
SCRUB = _to_memory("admin.scrub", Erasure, Receipt)
EXPORT = _to_memory("admin.export", memory.ForTenant, requests.Document)
IMPORT = _to_memory("admin.import", requests.Document, Receipt)
BACK_UP = _to_memory("admin.backup", Ping, Backup)
RESTORE_BACKUP = _to_memory("admin.restore", Backup, Receipt)

RESTORE = Rpc("restore.<service>", Roster, (MEMORY,), (LIFECYCLE, META_SAG), Receipt)
ERASE = Rpc("erase.<service>", Erasure, (GATEWAY,), (TEAMS, LIFECYCLE, META_SAG, TOOLS), Receipt)
PIECE = Rpc("piece.<service>.<token>", Ping, SERVICES, (GATEWAY, MEMORY), Receipt)
HEALTH = Rpc("health.<service>", Ping, (GATEWAY,), SERVICES, Health)
EVENT = Subject("events.<kind>", Event, SERVICES, (OBSERVER, GATEWAY))
LOG_WANTED = Subject("logs.<service>.wanted", Ping, (GATEWAY,), SERVICES)
LOG = Subject("logs.<service>.line", LogLine, SERVICES, (GATEWAY,))
_DECLARED = [value for value in list(globals().values()) if isinstance(value, Subject)]


def _in_hand_at(service: str) -> Rpc[RequestId, InHand]:
    requests = [s for s in _DECLARED if isinstance(s, Rpc) and service in s.subscribers]
    askers = sorted({asker for request in requests for asker in request.publishers})
    return Rpc(f"in-hand.{service}", RequestId, tuple(askers), (service,), InHand)


# Whoever waits long for a reply asks all the service's replicas whether one still works on it.
IN_HAND = {service: _in_hand_at(service) for service in SERVICES}

ALL: tuple[Subject[Any], ...] = (
    *_DECLARED,
    *IN_HAND.values(),
    *REPORTS.values(),
    *ADVANCED.values(),
)
QUEUES = tuple(subject for subject in ALL if isinstance(subject, Queue))


def client_inbox(tenant: str) -> str:
    return "_INBOX" if tenant == DEFAULT_TENANT else f"tenants.{tenant}.inbox"


def tenant_of(subject: str) -> str:
    """Gives the tenant whose subject this is. The broker vouches for it."""
    return subject.split(".")[1] if subject.startswith("tenants.") else DEFAULT_TENANT


def inbox(service: str) -> str:
    """Names a service's inbox.

    It is apart from the client's, which would otherwise see what services pull from the streams.
    """
    return f"inbox.{service}"
