"""Reads graded cases from the database, as cases for the learners and evidence for confidence."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from sqlalchemy import exists, false, select

from evomesh.answers.compare.fields import field_name, part_of
from evomesh.answers.spec.checks import values_in
from evomesh.answers.spec.form import AnswerForm
from evomesh.embeddings.vectors import from_bytes
from evomesh.kinds.registry import kind_of
from evomesh.messages.assessment import WHOLE
from evomesh.messages.work import PASSING_REWARD, TaskSpec
from evomesh_memory.advisor.cases.parts import Values, values_of
from evomesh_memory.advisor.cases.store import Case
from evomesh_memory.advisor.cases.wording import Wording
from evomesh_memory.advisor.confidence.agreement import team_answer
from evomesh_memory.advisor.confidence.calibration import GradedAnswer
from evomesh_memory.advisor.jobs.model import GradedCase
from evomesh_memory.database.rows import ANSWERED, VECTOR, spec_of, teamwork_of
from evomesh_memory.database.schema import cases, grades
from evomesh_memory.database.transaction import Reader, Row

BATCH_PAUSE_SECONDS = 600  # after which a batch's name is taken to be used anew
_EARLIER = grades.alias()
# A file that gives a case another label is a person's correction too.
_IS_LOADED = (grades.c.source == "import") & ~exists().where(
    _EARLIER.c.case == grades.c.case, _EARLIER.c.seq < grades.c.seq, _EARLIER.c.void == false()
)
_GRADED = select(
    *(*ANSWERED, *VECTOR, cases.c.uid, cases.c.label, cases.c.counts, cases.c.in_balance),
    *(
        grades.c.scores,
        grades.c.given,
        grades.c.batch,
        cases.c.doubt,
        _IS_LOADED.label("is_loaded"),
    ),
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
        evidence = GradedAnswer(None, time=when) if row.doubt else _evidence(row, spec, when)
        if not speaks_for_itself(spec) or (row.embedder, len(row.vector or b"")) != self._kind:
            return GradedCase(row.uid, evidence)
        values, wording = next(iter(evidence.truth), {}), Wording(row.prompt)
        case = Case(
            row.uid,
            wording,
            values,
            evidence.rejected,
            when,
            spec.id,
            spec.user,
            evidence.fair,
            bool(row.is_loaded),
        )
        case = replace(case, is_doubted=True) if row.doubt else case
        return GradedCase(row.uid, evidence, case, from_bytes(row.vector))

    def _time_of(self, row: Row) -> float:
        """Gives a grade's time. A file's share one, since the order of its rows means nothing."""
        if row.batch is None:
            return float(row.given)
        began, last = self._batches.get(row.batch, (row.given, row.given))
        began = began if abs(row.given - last) < BATCH_PAUSE_SECONDS else row.given
        self._batches[row.batch] = (began, row.given)
        return began


def checked_values(answer: str | None, form: AnswerForm, graded: Mapping[str, bool]) -> Values:
    """Gives a right answer's values, without the fields that it omits or that nobody checked."""
    values = values_of(answer, form)
    if not (kind_of(form).is_json and (stated := values_in(answer))):
        return {WHOLE: values[WHOLE]} if WHOLE in values else {}
    named = set(map(part_of, graded))
    return {p: values.get(p, v) for p, v in stated.items() if not named or field_name(p) in named}


def _evidence(row: Row, spec: TaskSpec, when: float) -> GradedAnswer:
    work = teamwork_of(row)
    label = checked_values(row.label, spec.form, row.scores.fields)
    truth = (label,) if label else ()
    # Renamed by a release that did not keep the names.
    is_stale = row.form and not row.renamed and row.instruction is None
    if work is None or work.assessment is None or work.answer is None or is_stale:
        fair = work is None or row.counts or row.in_balance
        return GradedAnswer(None, truth=truth, fair=fair, is_loaded=True, time=when)
    assessment, returned = work.assessment, values_of(work.answer, spec.form)
    fields = row.result.fields if row.result else {}  # an imported case has no result
    right = row.scores.reward >= PASSING_REWARD and all(fields.values())
    team = None
    if work.path != "recall":
        team = team_answer(spec, work, assessment.overruled or work.answer, assessment.backers)
    wrong = {part_of(name) for name, is_right in fields.items() if not is_right}
    rejected = {p: v for p, v in returned.items() if not wrong or field_name(p) in wrong}
    # A grade of a whole table stands for its cells.
    implied = {
        name: fields.get(part_of(name), True)
        for name in (team.fields if team else ())
        if right or part_of(name) in fields
    }
    return GradedAnswer(
        assessment.guess,
        team,
        right=right,
        rejected={} if right else rejected,
        truth=(*truth, returned) if right and WHOLE in returned else truth,
        fields=implied | fields,
        fair=row.counts or row.in_balance,
        flagged=assessment.needs_review,
        time=when,
    )
