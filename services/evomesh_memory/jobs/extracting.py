"""Puts a job's checks and tagger to a task of extraction, and to a team's answer for it."""

from dataclasses import dataclass, replace
from math import prod

from evomesh.answers.compare.fields import field_name
from evomesh.answers.spec.checks import FieldCheck, complaints, with_values
from evomesh.answers.spec.schemas import declared_fields
from evomesh.config.settings import Settings
from evomesh.embeddings.vectors import Array
from evomesh.messages.work import TaskSpec, Teamwork
from evomesh_memory.classifier.cases import Case
from evomesh_memory.classifier.doubts import CIRCLE, differs_in_negation, overrules
from evomesh_memory.classifier.wording import Wording
from evomesh_memory.confidence.verdict import UNVOUCHED, Verdict
from evomesh_memory.database.transaction import Reader
from evomesh_memory.fields.extraction import team_values
from evomesh_memory.fields.tagger import Reading
from evomesh_memory.jobs.grades import speaks_for_itself
from evomesh_memory.jobs.lessons import added_lessons
from evomesh_memory.jobs.record import JobModel

SURE = 0.9  # of one field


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


def checks_for(db: Reader, record: JobModel, spec: TaskSpec) -> tuple[FieldCheck, ...]:
    """Gives the checks that the nearest case obeys, unless a newer lesson may outdate them."""
    checks, vector = record.fields.fitted.checks, record.vector_of(spec.vector)
    if not (checks and db.settings.memory.checks) or vector is None:
        return ()
    near = _nearest(record, vector)[0]
    if not near or _is_overruled(db, record, spec, vector, near[0]):
        return ()
    nearest = record.fields.cases.get(str(near[0].id))
    return tuple(check for check in checks if not (nearest and nearest.breaks(check)))


def checks_for_members(db: Reader, record: JobModel, spec: TaskSpec) -> tuple[FieldCheck, ...]:
    """Leaves out the fields that the tagger is sure of, since it mends those for nothing."""
    checks, scales = checks_for(db, record, spec), record.fields.fitted.scales
    reading = _read(db, record, spec)[0] if checks else {}
    sure = {p for p, one in reading.items() if scales and scales.alone(p, one)[0][1] >= SURE}
    return tuple(check for check in checks if check.path not in sure)


def extract_alone(db: Reader, record: JobModel, spec: TaskSpec) -> Extracted | None:
    """Gives memory's own answer, if a model would add less than a call is worth."""
    fitted = record.fields.fitted
    named = {key for path in (fitted.tagger.models if fitted.tagger else ()) for key in path}
    if not (fitted.scales and fitted.is_complete) or declared_fields(spec.form.json_schema) - named:
        return None
    reading, near = _read(db, record, spec)
    best = {path: fitted.scales.alone(path, chances)[0] for path, chances in reading.items()}
    chance = prod(one for _, one in best.values())
    is_sure = chance > UNVOUCHED and (1 - chance) * fitted.scales.repairs < db.settings.thrift
    if not (best and is_sure):
        return None
    answer = with_values("{}", {path: value for path, (value, _) in best.items()}, spec.form)
    if answer is None or complaints(fitted.checks, answer, spec.prompt):
        return None
    fields = {field_name(path): one for path, (_, one) in best.items()}
    return Extracted(answer, Verdict(chance, fields=fields), near)


def weigh_fields(
    db: Reader, record: JobModel, spec: TaskSpec, work: Teamwork, verdict: Verdict
) -> Extracted:
    """Gives each tagged field its likeliest value. `verdict` is on the team's answer as it is."""
    answer, fitted = work.answer or "", record.fields.fitted
    reading, near = _read(db, record, spec)
    if reading and fitted.scales and (team := team_values(work, answer)):
        best = {
            path: fitted.scales.with_team(path, chances, team, spec.prompt)[0]
            for path, chances in reading.items()
        }
        better = {path: v for path, (v, _) in best.items() if v != team.answer.get(path)}
        if mended := with_values(answer, better, spec.form):
            chances = {field_name(path): chance for path, (_, chance) in best.items()}
            whole: float | None = prod(chances.values())
            # Only the team's record speaks for the other fields, and for leaving them out.
            if not (fitted.is_complete and team.answer.keys() <= best.keys()):
                whole = verdict.confidence and min(verdict.confidence, prod(chances.values()))
            answer, verdict = mended, Verdict(whole, fields={**verdict.fields, **chances})
    if failing := complaints(checks_for(db, record, spec), answer, spec.prompt):
        verdict = _unvouched(verdict, set(map(field_name, failing)))
    return Extracted(answer, verdict, near)


def _read(db: Reader, record: JobModel, spec: TaskSpec) -> tuple[Reading, tuple[Case, ...]]:
    """Gives the tagger's values, or none where its cases do not speak for the task."""
    vector, fields = record.vector_of(spec.vector), record.fields
    if vector is None or spec.structure or not fields.fitted.tagger:
        return {}, ()
    near, cosine = _nearest(record, vector)
    stands_down = (
        not near
        or cosine < record.classifier.fitted.subject.unlike_below
        or _is_overruled(db, record, spec, vector, near[0])
        or differs_in_negation(Wording(spec.prompt), [case.wording for case in near])
        or fields.misreads(str(near[0].id))
        or fields.has_changed
    )
    return ({}, ()) if stands_down else (fields.read(spec.prompt), near)


def _nearest(record: JobModel, vector: Array) -> tuple[tuple[Case, ...], float]:
    cases = record.classifier.cases
    rows, cosines = cases.nearest(vector, CIRCLE)
    return tuple(cases.cases[row] for row in rows), float(cosines.max(initial=0))


def _is_overruled(db: Reader, record: JobModel, spec: TaskSpec, vector: Array, near: Case) -> bool:
    lessons = added_lessons(db, record, spec, vector)
    return any(overrules(lesson, Wording(spec.prompt), near) for lesson in lessons)


def _unvouched(verdict: Verdict, names: set[str]) -> Verdict:
    fields = {n: min(p, UNVOUCHED) if n in names else p for n, p in verdict.fields.items()}
    whole = verdict.confidence and min(verdict.confidence, UNVOUCHED)
    return replace(verdict, confidence=whole, fields=fields)
