"""Reads graded cases from the database, as cases for the classifier and evidence for confidence."""

from collections.abc import Collection

from sqlalchemy import select

from evomesh.answers.spec.labels import choices_of, labels_in
from evomesh.embeddings.vectors import from_bytes
from evomesh.messages.work import PASSING_REWARD, TaskSpec, Teamwork
from evomesh_memory.advisor.confidence.agreement import team_answer
from evomesh_memory.advisor.confidence.calibration import GradedAnswer
from evomesh_memory.advisor.jobs.record import GradedCase
from evomesh_memory.advisor.learners.classifier.cases import Case
from evomesh_memory.advisor.learners.classifier.wording import Wording
from evomesh_memory.advisor.learners.fields.extraction import (
    Extraction,
    checked_values,
    team_values,
)
from evomesh_memory.database.rows import ANSWERED, VECTOR, spec_of, teamwork_of
from evomesh_memory.database.schema import cases, grades
from evomesh_memory.database.transaction import Reader, Row

BATCH_PAUSE_SECONDS = 600  # after which a batch's name is taken to be used anew
_GRADED = select(
    *(*ANSWERED, *VECTOR, cases.c.uid, cases.c.label, cases.c.counts, cases.c.in_balance),
    *(grades.c.scores, grades.c.given, grades.c.batch),
).join_from(cases, grades, cases.c.grade == grades.c.seq)


def speaks_for_itself(spec: TaskSpec) -> bool:
    """Tells whether its prompt is all that its answer depends on."""
    return not (spec.earlier_turns or spec.later_turns or spec.has_context)


class GradeReader:
    def __init__(self, embedder: str, width: int) -> None:
        self._kind = (embedder, 2 * width)
        self._batches: dict[str, tuple[float, float]] = {}  # when each began, and was last heard of

    def read(self, db: Reader, uids: Collection[str]) -> list[GradedCase]:
        rows = sorted(db.among(_GRADED, cases.c.uid, uids), key=lambda row: row.given)
        return [self._graded(row) for row in rows]

    def _graded(self, row: Row) -> GradedCase:
        spec, when = spec_of(row), self._time_of(row)
        evidence = _evidence(row, spec, when)
        if not speaks_for_itself(spec) or (row.embedder, len(row.vector or b"")) != self._kind:
            return GradedCase(row.uid, evidence)
        rejected = None if evidence.right else evidence.returned
        labels = next(iter(evidence.truth), None)
        case = Case(row.uid, Wording(row.prompt), labels, rejected, when, spec.id, spec.user)
        vector = from_bytes(row.vector)
        return GradedCase(row.uid, evidence, case, vector, _extraction(row, spec, evidence))

    def _time_of(self, row: Row) -> float:
        """Gives a grade's time. A file's share one, since the order of its rows means nothing."""
        if row.batch is None:
            return float(row.given)
        began, last = self._batches.get(row.batch, (row.given, row.given))
        began = began if abs(row.given - last) < BATCH_PAUSE_SECONDS else row.given
        self._batches[row.batch] = (began, row.given)
        return began


def _extraction(row: Row, spec: TaskSpec, evidence: GradedAnswer) -> Extraction | None:
    if spec.form.kind != "json" or choices_of(spec.form):
        return None
    work: Teamwork | None = row.teamwork
    overruled = work and work.assessment and work.assessment.overruled
    return Extraction(
        row.prompt,
        checked_values(row.label, row.scores.fields),
        team_values(work, overruled or work.answer) if work else None,
        right=evidence.right,
        fair=evidence.fair,
        time=evidence.time,
    )


def _evidence(row: Row, spec: TaskSpec, when: float) -> GradedAnswer:
    work = teamwork_of(row)
    label = labels_in(row.label, spec.form)
    truth = () if label is None else (label,)
    is_stale = row.form and not row.renamed  # renamed by a release that did not keep the names
    if work is None or work.assessment is None or work.answer is None or is_stale:
        fair = work is None or row.counts or row.in_balance
        return GradedAnswer(None, truth=truth, fair=fair, time=when)
    assessment, returned = work.assessment, labels_in(work.answer, spec.form)
    fields = row.result.fields if row.result else {}  # an imported case has no result
    right = row.scores.reward >= PASSING_REWARD and all(fields.values())
    team = None
    if work.path != "recall":
        team = team_answer(spec, work, assessment.overruled or work.answer, assessment.backers)
    return GradedAnswer(
        assessment.guess,
        team,
        right=right,
        returned=returned,
        truth=(*truth, returned) if right and returned is not None else truth,
        fields=dict.fromkeys(team.fields if team and right else (), True) | fields,
        fair=row.counts or row.in_balance,
        flagged=assessment.needs_review,
        time=when,
    )
