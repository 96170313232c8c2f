"""The tables. A change here is a change of format, and needs a migration."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    and_,
    true,
)

from evomesh.answers.spec.form import AnswerForm
from evomesh.answers.spec.key import AnswerKey
from evomesh.api.lessons import ProgramTrial, Record, Trial
from evomesh.api.tasks import TraceEntry
from evomesh.job import JobDefinition
from evomesh.messages.admin import Erasure
from evomesh.messages.learning import CheckedFeedback
from evomesh.messages.work import Scores, TaskSpec, Teamwork
from evomesh.records import NicheCentre, Roster
from evomesh.task import Result
from evomesh_memory.database.columns import Json, RowId, UserText
from evomesh_memory.database.documents import Decision, Ranges

metadata = MetaData()


def _flag(name: str) -> Column[bool]:
    return Column(name, Boolean, nullable=False, default=False)


def _tenant(*, primary_key: bool = False) -> Column[str]:
    return Column("tenant", Text, nullable=False, primary_key=primary_key)


def _case(*, primary_key: bool = False) -> Column[int]:
    owner = ForeignKey("cases.pk", ondelete="CASCADE")
    return Column("case", RowId, owner, primary_key=primary_key, index=not primary_key)


def _facts(name: str, *columns: Any) -> Table:
    """Makes a table of facts: all draw their keys from one counter, and a rollback voids them."""
    seq = Column("seq", BigInteger, primary_key=True, autoincrement=False)
    return Table(name, metadata, seq, _tenant(), _flag("void"), *columns)


# It has one row, which every writer locks. So numbers are given in the order of the commits.
state = Table(
    "state",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("seq", BigInteger, nullable=False),
    Column("salt", Text, nullable=False),  # of new tags' digests; it also identifies the database
    Column("restoring", Json(Roster)),  # until lifecycle and meta_sag have taken it
    Column("erasure", Json(Erasure)),  # until `forget` has cleared the disk
    Column("upgrade", Text),  # of a home of format 1: null, then "stored", then "done"
    Column("taught", BigInteger),  # grades up to here have taught the pool that they came from
)

tenants = Table(
    "tenants",
    metadata,
    _tenant(primary_key=True),
    _flag("frozen"),
    Column("scheduled", Double),  # when the wait for its next scheduled snapshot began
)

# One row for each run of a task, and for each loaded example.
cases = Table(
    "cases",
    metadata,
    Column("pk", RowId, primary_key=True),
    Column("uid", Text, nullable=False, unique=True),
    _tenant(),
    Column("id", Text().with_variant(Text(collation="C"), "postgresql"), nullable=False),
    Column("current", Boolean),  # true while the id means this run, and null afterwards
    Column("user", UserText),
    Column("niche", UserText, nullable=False),
    Column("job_name", Text),  # of the job that it came for, or that has adopted it since
    Column("digest", Text),  # of the task as it was submitted
    Column("submitted", Double, nullable=False),
    Column("prompt", UserText, nullable=False),
    Column("spec", Json(TaskSpec), nullable=False),  # without its prompt and its vector
    Column("grader", Text),  # the one that the task named, for a reference that comes later
    Column("key", Json(AnswerKey)),
    Column("embedder", Text),
    Column("vector", LargeBinary),
    Column("status", Text),  # null if it was loaded
    _flag("unsent"),  # stored, and not yet known to be on the bus
    Column("finished", Double),
    Column("result", Json(Result)),
    Column("teamwork", Json(Teamwork)),
    # These six repeat the result for indexes to hold; `rows.result_columns` keeps them so.
    Column("choice", UserText),  # the answer, if it is one of the task's choices
    Column("confidence", Double),
    Column("trusted", Boolean),  # before any grade; null in rows from before this column
    Column("score", Double),
    Column("tokens", BigInteger),
    Column("cost", Double),
    Column("place", BigInteger),  # its number among the niche's answers that had no reference
    Column("audit", BigInteger),  # its number among those of them that were drawn for an audit
    Column("usual", Double),  # what the niche's tasks were earning when it was answered
    Column("accept_at", Double),  # when silence will count as acceptance
    Column("uses", Json(Record)),  # how its readers did before it was imported
    _flag("scrubbed"),  # its prompts held a case that has been forgotten
    # The rest is derived from the facts, by `grades.effective`.
    Column("grade", BigInteger),
    Column("position", BigInteger),  # of its first surviving grade, which orders the folds
    Column("credit", Double),
    Column("label", UserText),
    Column("job", Text, nullable=False),
    Column("instruction", UserText),  # null unless a version has inherited it, or a grade moved it
    Column("form", Json(AnswerForm)),  # null unless that or a renaming has changed it
    Column("renamed", Json(dict[str, str])),  # its labels' new names
    Column("doubt", Text),  # why its grade does not speak for that version
    _flag("counts"),
    _flag("in_balance"),
    Column("changed", BigInteger),
    Index("cases_by_id", "tenant", "id", "current", unique=True),
    Index("cases_by_status", "status", "tenant"),
    Index("cases_by_end", "current", "finished"),
    Index("cases_by_position", "tenant", "niche", "position"),
    Index("cases_by_change", "changed"),
    Index("cases_by_submission", "tenant", "submitted"),
    sqlite_autoincrement=True,
)
# A query must repeat an index's condition to use it.
IS_UNGRADED = and_(cases.c.place.is_not(None), cases.c.grade.is_(None), cases.c.current == true())
HAS_ENDED = and_(cases.c.tokens.is_not(None), cases.c.current == true())
_IS_GRADED_LATE = and_(cases.c.place.is_not(None), cases.c.grade.is_not(None))
_DOUBTS = ("confidence", "trusted", "audit", "place")
_FIGURES = ("status", "score", "tokens", "cost", "counts", *_DOUBTS)
for name, columns, only in (
    ("cases_to_review", ("tenant", "current", "grade", "niche", *_DOUBTS), IS_UNGRADED),
    ("cases_graded_late", ("tenant", "niche", "in_balance", "place"), _IS_GRADED_LATE),
    ("cases_by_job", ("tenant", "current", "niche", "job", "pk", *_FIGURES), HAS_ENDED),
    ("cases_in_doubt", ("tenant", "niche", "job"), cases.c.doubt.is_not(None)),
    ("cases_unsent", ("submitted",), cases.c.unsent == True),  # noqa: E712
    ("cases_to_accept", ("accept_at",), cases.c.accept_at.is_not(None)),
    ("cases_audited", ("tenant", "niche", "place"), cases.c.audit.is_not(None)),
    ("cases_by_place", ("tenant", "niche", "place"), cases.c.place.is_not(None)),
):
    Index(name, *(cases.c[one] for one in columns), sqlite_where=only, postgresql_where=only)

traces = Table(
    "traces",
    metadata,
    _case(primary_key=True),
    Column("time", Double, nullable=False, index=True),
    Column("entries", Json(tuple[TraceEntry, ...]), nullable=False),
)

# The feed: each result as it was when it became final, and after each change.
results = Table(
    "results",
    metadata,
    # Its time in microseconds, raised if need be to the order of the commits. Unlike a count, it
    # is past a reader's cursor even after an older backup has been restored.
    Column("number", BigInteger, primary_key=True, autoincrement=False),
    _tenant(),
    Column("case", RowId, ForeignKey("cases.pk", ondelete="CASCADE"), index=True),  # null: erased
    Column("result", Json(Result), nullable=False),
    Index("results_by_tenant", "tenant", "number"),
)

tags = Table(
    "tags",
    metadata,
    _case(primary_key=True),
    Column("salt", Text, primary_key=True),
    Column("digest", Text, primary_key=True, index=True),
)

# What a task's prompts held, by the uid of a case or a lesson.
shown = Table(
    "shown",
    metadata,
    _case(primary_key=True),
    Column("item", Text, primary_key=True, index=True),
)

# The cases behind an answer that memory gave alone.
citations = Table(
    "citations",
    metadata,
    _case(primary_key=True),
    Column(
        "source", RowId, ForeignKey("cases.pk", ondelete="CASCADE"), primary_key=True, index=True
    ),
)

# The calls that may have changed the world. A row outlives its task, so it holds none of its words.
intents = Table(
    "intents",
    metadata,
    Column("id", Text, primary_key=True),
    Column("task", Text, nullable=False, index=True),  # a digest of its tenant, id and content
    Column("session", Text, nullable=False),
    Column("tool", Text),  # null: any, by the pool that a backup was made of
    Column("time", Double, nullable=False),
    Column("outcome", Text, nullable=False),
)

niches = Table(
    "niches",
    metadata,
    _tenant(primary_key=True),
    Column("name", UserText, primary_key=True),
    Column("centre", Json(NicheCentre), nullable=False),
)

# Only a job with a name has rows. Any other is just the digest that its cases share.
jobs = Table(
    "jobs",
    metadata,
    _tenant(primary_key=True),
    Column("name", Text, primary_key=True),
    Column("niche", UserText),  # null: its tasks are placed by their subjects
    # These are null until its question changes.
    Column("last_case", BigInteger),  # the last that it has inherited
    Column("compared_with", Integer),  # the version that they come from
    Column("checking", Text),  # "due", then "running", then null again
)

job_versions = Table(
    "job_versions",
    metadata,
    _tenant(primary_key=True),
    Column("name", Text, primary_key=True),
    Column("version", Integer, primary_key=True, autoincrement=False),
    Column("definition", Json(JobDefinition), nullable=False),
    Column("digests", Text, nullable=False),  # that its tasks can have, with spaces between
    Column("question", Integer, nullable=False),  # the first version that asked the same
    Column("renaming", BigInteger),  # the decision that made it, with which it becomes void
    _flag("void"),
)

grades = _facts(
    "grades",
    _case(),
    Column("source", Text, nullable=False),
    Column("batch", UserText, index=True),
    Column("given", Double, nullable=False),
    Column("given_by", Text),  # the name of the token that sent it
    Column("feedback", Json(CheckedFeedback)),
    Column("scores", Json(Scores)),  # null until the grader has given them
    Column("position", BigInteger, index=True),  # when it was scored, or thawed
    Column("held", Boolean, index=True),  # true if it came in a freeze or a drill, or else null
    Column("unsent", Boolean, index=True),
    _flag("in_balance"),  # an opening balance holds its case's numbers
)

# Whether a grade holds under each of its job's questions.
standings = Table(
    "standings",
    metadata,
    Column("grade", BigInteger, ForeignKey("grades.seq", ondelete="CASCADE"), primary_key=True),
    Column("question", Integer, primary_key=True, autoincrement=False),
    Column("standing", Text, nullable=False, index=True),
)

lessons = _facts(
    "lessons",
    Column("uid", Text, nullable=False, index=True),
    Column("kind", Text, nullable=False),
    Column("niche", UserText),  # null: it holds across niches
    # It lasts only while this grade is the one that holds for its case.
    Column("grade", BigInteger, ForeignKey("grades.seq", ondelete="CASCADE"), index=True),
    Column("text", UserText, nullable=False),
    Column("authors", Json(tuple[str, ...]), nullable=False),
    Column("time", Double, nullable=False),
    Column("embedder", Text),
    Column("vector", LargeBinary),
    Column("uses", Json(Record)),  # how its readers did before it was imported
    _flag("for_all"),
    _flag("closed_only"),  # its authors had read another user's text, which it may repeat
    _flag("retracted"),  # an author was found faulty, which no rollback undoes
    Column("trial", Json(Trial | ProgramTrial)),
    Column("withheld", Boolean),  # true if it did not pass its trial, or else null
    Index("lessons_by_niche", "tenant", "niche", "kind"),
)

# The other failures that a lesson was dreamt from. It lasts only while all their grades hold.
lesson_sources = Table(
    "lesson_sources",
    metadata,
    Column("lesson", BigInteger, ForeignKey("lessons.seq", ondelete="CASCADE"), primary_key=True),
    Column(
        "grade",
        BigInteger,
        ForeignKey("grades.seq", ondelete="CASCADE"),
        primary_key=True,
        index=True,
    ),
)

holdings = _facts(
    "holdings",
    Column("agent", Text, nullable=False),
    Column("item", Text, nullable=False),  # the uid of a lesson or, under the paper preset, a case
    Index("holdings_by_item", "item", "agent"),
    Index("holdings_by_agent", "agent"),
)

decisions = _facts(
    "decisions",
    Column("niche", UserText),  # null: it bears on all
    Column("kind", Text, nullable=False, index=True),
    Column("position", BigInteger, index=True),  # null while it waits for a thaw
    Column("body", Json(Decision), nullable=False),
)

FACTS = (grades, lessons, holdings, decisions)

# The log that other services follow.
changes = Table(
    "changes",
    metadata,
    Column("seq", BigInteger, primary_key=True, autoincrement=False),
    _tenant(),
    Column("niche", UserText),  # null: every niche
    Column("position", BigInteger),  # the earliest that differs; null if no history does
    Column("removed", Json(tuple[str, ...])),  # the uids of cases that were deleted
)

snapshots = Table(
    "snapshots",
    metadata,
    _tenant(primary_key=True),
    Column("name", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("time", Double, nullable=False),
    Column("live", Json(Ranges), nullable=False),  # the facts that were not void
    Column("roster", Json(Roster), nullable=False),
)

totals = Table(
    "totals",
    metadata,
    _tenant(primary_key=True),
    Column("day", Text, primary_key=True),
    Column("done", BigInteger, nullable=False),
    Column("failed", BigInteger, nullable=False),
    Column("tokens", BigInteger, nullable=False),
)
