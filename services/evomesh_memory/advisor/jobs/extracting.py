"""Puts a job's checks and tagger to a task of extraction, and to a team's answer for it."""

from dataclasses import dataclass, field, replace
from math import prod

from evomesh.answers.compare.fields import field_name
from evomesh.answers.spec.checks import FieldCheck, complaints, with_values
from evomesh.answers.spec.schemas import declared_fields
from evomesh.config.settings import Settings
from evomesh.messages.work import TaskSpec, Teamwork
from evomesh_memory.advisor.confidence.verdict import UNVOUCHED, Verdict
from evomesh_memory.advisor.jobs.grades import speaks_for_itself
from evomesh_memory.advisor.jobs.lessons import added_lessons
from evomesh_memory.advisor.jobs.record import JobModel
from evomesh_memory.advisor.learners.classifier.cases import Case
from evomesh_memory.advisor.learners.classifier.doubts import CIRCLE, differs_in_negation, overrules
from evomesh_memory.advisor.learners.classifier.wording import Wording
from evomesh_memory.advisor.learners.fields.extraction import team_values
from evomesh_memory.advisor.learners.fields.tagger import Reading
from evomesh_memory.database.transaction import Reader

SURE = 0.9  # of one field


@dataclass(frozen=True)
class FieldEvidence:
    checks: tuple[FieldCheck, ...] = ()  # those that the nearest case obeys
    reading: Reading = field(default_factory=dict)  # empty where the tagger stands down
    cases: tuple[Case, ...] = ()  # the nearest, unless it stands down


@dataclass(frozen=True)
class Extracted:
    answer: str
    verdict: Verdict
    cases: tuple[Case, ...]  # the nearest


def is_extraction(spec: TaskSpec, settings: Settings) -> bool:
    """Tells whether its answer is fields, and can depend on nothing but its text."""
    if not settings.learning or settings.paper or spec.drill or spec.form.tools:
        return False
    has_tools = settings.tool_servers(spec.tenant, spec.niche)
    return (
        bool(declared_fields(spec.form.json_schema)) and speaks_for_itself(spec) and not has_tools
    )


def look_up(db: Reader, record: JobModel, spec: TaskSpec) -> FieldEvidence:
    """Finds what the job's cases say of a task. A newer lesson of the user's may outdate it all."""
    vector, fields, cases = record.vector_of(spec.vector), record.fields, record.classifier.cases
    checks = fields.fitted.checks if db.settings.memory.checks else ()
    may_tag = fields.fitted.tagger is not None and not spec.structure
    if vector is None or not (checks or may_tag):
        return FieldEvidence()
    rows, cosines = cases.nearest(vector, CIRCLE)
    near, task = tuple(cases.cases[row] for row in rows), Wording(spec.prompt)
    if not near or any(
        overrules(lesson, task, near[0]) for lesson in added_lessons(db, record, spec, vector)
    ):
        return FieldEvidence()
    nearest = fields.cases.get(str(near[0].id))
    checks = tuple(check for check in checks if not (nearest and nearest.breaks(check)))
    stands_down = (
        not may_tag
        or cosines.max(initial=0) < record.classifier.fitted.subject.unlike_below
        or differs_in_negation(task, [case.wording for case in near])
        or fields.misreads(str(near[0].id))
        or fields.has_changed
    )
    if stands_down:
        return FieldEvidence(checks)
    return FieldEvidence(checks, fields.read(spec.prompt), near)


def checks_for_members(record: JobModel, found: FieldEvidence) -> tuple[FieldCheck, ...]:
    """Leaves out the fields that the tagger is sure of, since it mends those for nothing."""
    scales = record.fields.fitted.scales
    sure = {p for p, one in found.reading.items() if scales and scales.alone(p, one)[0][1] >= SURE}
    return tuple(check for check in found.checks if check.path not in sure)


def extract_alone(
    record: JobModel, spec: TaskSpec, found: FieldEvidence, thrift: float
) -> Extracted | None:
    """Gives memory's own answer, if a model would add less than a call is worth."""
    fitted = record.fields.fitted
    named = {key for path in (fitted.tagger.models if fitted.tagger else ()) for key in path}
    if not (fitted.scales and fitted.is_complete) or declared_fields(spec.form.json_schema) - named:
        return None
    best = {path: fitted.scales.alone(path, one)[0] for path, one in found.reading.items()}
    chance = prod(one for _, one in best.values())
    is_sure = chance > UNVOUCHED and (1 - chance) * fitted.scales.repairs < thrift
    if not (best and is_sure):
        return None
    answer = with_values("{}", {path: value for path, (value, _) in best.items()}, spec.form)
    if answer is None or complaints(fitted.checks, answer, spec.prompt):
        return None
    fields = {field_name(path): one for path, (_, one) in best.items()}
    return Extracted(answer, Verdict(chance, fields=fields), found.cases)


def weigh_fields(
    db: Reader, record: JobModel, spec: TaskSpec, work: Teamwork, verdict: Verdict
) -> Extracted:
    """Gives each tagged field its likeliest value. `verdict` is on the team's answer as it is."""
    answer, fitted = work.answer or "", record.fields.fitted
    found = look_up(db, record, spec)
    if found.reading and fitted.scales and (team := team_values(work, answer)):
        best = {
            path: fitted.scales.with_team(path, chances, team, spec.prompt)[0]
            for path, chances in found.reading.items()
        }
        better = {path: v for path, (v, _) in best.items() if v != team.answer.get(path)}
        if mended := with_values(answer, better, spec.form):
            chances = {field_name(path): chance for path, (_, chance) in best.items()}
            whole: float | None = prod(chances.values())
            # Only the team's record speaks for the other fields, and for leaving them out.
            if not (fitted.is_complete and team.answer.keys() <= best.keys()):
                whole = verdict.confidence and min(verdict.confidence, prod(chances.values()))
            answer, verdict = mended, Verdict(whole, fields={**verdict.fields, **chances})
    if failing := complaints(found.checks, answer, spec.prompt):
        verdict = _unvouched(verdict, set(map(field_name, failing)))
    return Extracted(answer, verdict, found.cases)


def _unvouched(verdict: Verdict, names: set[str]) -> Verdict:
    fields = {n: min(p, UNVOUCHED) if n in names else p for n, p in verdict.fields.items()}
    whole = verdict.confidence and min(verdict.confidence, UNVOUCHED)
    return replace(verdict, confidence=whole, fields=fields)
