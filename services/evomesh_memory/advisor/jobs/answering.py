"""Puts a job's record to a task: memory's own answer, and its verdict on a team's."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from sqlalchemy import select

from evomesh.answers.spec.checks import FieldCheck
from evomesh.answers.spec.labels import Labels, as_answer, choices_of
from evomesh.answers.spec.schemas import misfit
from evomesh.config.settings import Settings
from evomesh.embeddings.vectors import Array
from evomesh.messages.assessment import Assessment, Guess
from evomesh.messages.memory import AssessmentQuery
from evomesh.messages.work import Assessed, TaskSpec
from evomesh.task import Alternative
from evomesh.text import CASE_CHARACTERS
from evomesh_memory.advisor.confidence.agreement import team_answer
from evomesh_memory.advisor.confidence.audits import is_audited
from evomesh_memory.advisor.confidence.verdict import Verdict, is_sure, judge, may_answer, rank
from evomesh_memory.advisor.jobs.extracting import (
    Extracted,
    checks_for_members,
    extract_alone,
    is_extraction,
    look_up,
    weigh_fields,
)
from evomesh_memory.advisor.jobs.grades import speaks_for_itself
from evomesh_memory.advisor.jobs.lessons import added_lessons
from evomesh_memory.advisor.jobs.record import JobModel
from evomesh_memory.advisor.learners.classifier.baselines import nearest_labels
from evomesh_memory.advisor.learners.classifier.cases import Case
from evomesh_memory.advisor.learners.classifier.guess import Neighbourhood
from evomesh_memory.advisor.learners.classifier.model import Job
from evomesh_memory.database.schema import cases
from evomesh_memory.database.transaction import Reader
from evomesh_memory.ledger.freezing import is_frozen
from evomesh_memory.ledger.lessons.live import uid_of

NAMED = 3  # alternatives, and cases
SHORTLIST = 20
SHORTLIST_RISK = 0.05  # that the answer is not even among memory's first few candidates


@dataclass(frozen=True)
class Consulted:
    own: Assessed | None = None  # memory's answer, if it will do without a model
    shortlist: tuple[str, ...] = ()  # else the only choices that are worth listing
    checks: tuple[FieldCheck, ...] = ()  # and what the members are held to
    guess: Guess = field(default_factory=Guess)


def job_of_task(spec: TaskSpec, settings: Settings) -> Job:
    classifies = settings.learning and settings.recall and not settings.paper
    if not classifies or (settings.structure and not settings.paths.recall_only):
        return Job()
    return Job(
        choices=choices_of(spec.form),
        several=spec.form.kind == "json",
        instruction=spec.instruction or "",
        latin_only=settings.embedding is None,
        logistic=settings.memory.classifier == "logistic",
        tags=not settings.structure,
    )


def may_classify(spec: TaskSpec, settings: Settings) -> bool:
    is_free = not (spec.structure or spec.drill or settings.tool_servers(spec.tenant, spec.niche))
    return is_free and speaks_for_itself(spec) and bool(job_of_task(spec, settings).choices)


def consult(db: Reader, record: JobModel, spec: TaskSpec) -> Consulted:
    settings, calibration = db.settings, record.calibration
    if (vector := record.vector_of(spec.vector)) is None:
        return Consulted()
    if is_extraction(spec, settings):
        found = look_up(db, record, spec)
        if (own := extract_alone(record, spec, found, spec.thrift_or(settings.thrift))) is None:
            return Consulted(checks=checks_for_members(record, found))
        return Consulted(_extracted(spec, record.classifier.locate(vector), own, settings))
    guess, near = record.guess(spec.prompt, vector, added_lessons(db, record, spec, vector))
    if settings.paths.recall_only:
        verdict = _whatever_the_doubt(record, guess, vector, settings)
    elif is_sure(guess, calibration, spec.thrift_or(settings.thrift)):
        verdict = judge(guess, None, calibration)
    else:
        risk = 1 - sum(chance for _, chance in rank(guess, calibration))
        is_long = len(spec.form.choices) > 2 * SHORTLIST
        if not (is_long and may_answer(guess, calibration) and risk < SHORTLIST_RISK):
            return Consulted(guess=guess)
        likely = {record.classifier.job.choices[n] for n in np.argsort(-near.mean)[:SHORTLIST]}
        return Consulted(
            shortlist=tuple(one for one in spec.form.choices if one in likely), guess=guess
        )
    if (answer := _fitting(verdict.labels, spec)) is None:
        return Consulted(guess=guess)
    behind = _supporters(near, verdict.labels, spec)
    assessment = _assessment(spec, guess, verdict, settings).replace(cases=behind)
    return Consulted(Assessed(answer=answer, assessment=assessment))


def assess(db: Reader, record: JobModel | None, query: AssessmentQuery) -> Assessed:
    """Weighs a team's answer, and may overrule it. `record` is None if the job has no grades."""
    spec, work, answer = query.spec, query.work, query.work.answer or ""
    team = team_answer(spec, work, answer, query.backers)
    guess, near, verdict = Guess(), None, Verdict(labels=team.labels)
    if record and (vector := record.vector_of(spec.vector)) is not None:
        if may_classify(spec, db.settings) and team.labels is not None:
            guess, near = record.guess(spec.prompt, vector, added_lessons(db, record, spec, vector))
            if not (spec.has_key or is_frozen(db, spec.tenant)):
                record.classifier.hear(spec.case, spec.prompt, vector, team.labels)
        elif speaks_for_itself(spec):
            guess = record.classifier.locate(vector)
    if record:
        verdict = judge(guess, team, record.calibration)
        if verdict.labels != team.labels and _fitting(verdict.labels, spec) is None:
            verdict = judge(guess.replace(doubt="unlike"), team, record.calibration)
        if is_extraction(spec, db.settings):
            weighed = weigh_fields(db, record, spec, work, verdict)
            if weighed.answer != answer:
                return _overruling(_extracted(spec, guess, weighed, db.settings), query)
            verdict = weighed.verdict
    assessment = _assessment(spec, guess, verdict, db.settings).replace(backers=query.backers)
    behind = _supporters(near, verdict.labels, spec)
    if verdict.labels is not None and verdict.labels != team.labels:
        assessment = assessment.replace(overruled=answer, cases=behind)
        return Assessed(answer=as_answer(verdict.labels, spec.form), assessment=assessment)
    others = (own.answer for member, own in work.attempts.items() if member not in query.backers)
    dissent = [one for one in dict.fromkeys(others) if one and len(one) <= CASE_CHARACTERS]
    assessment = assessment.replace(
        cases=behind or _shown_cases(db, query),
        alternatives=assessment.alternatives
        or tuple(Alternative(answer=one) for one in dissent[:NAMED]),
    )
    return Assessed(answer=answer, assessment=assessment)


def _extracted(spec: TaskSpec, guess: Guess, own: Extracted, settings: Settings) -> Assessed:
    assessment = _assessment(spec, guess, own.verdict, settings)
    behind = _task_ids(own.cases, spec)
    return Assessed(answer=own.answer, assessment=assessment.replace(cases=behind))


def _overruling(own: Assessed, query: AssessmentQuery) -> Assessed:
    theirs = query.work.answer or ""
    shown = (Alternative(answer=theirs),) if len(theirs) <= CASE_CHARACTERS else ()
    noted = own.assessment.replace(backers=query.backers, overruled=theirs, alternatives=shown)
    return own.replace(assessment=noted)


def _whatever_the_doubt(
    record: JobModel, guess: Guess, vector: Array, settings: Settings
) -> Verdict:
    classifier, own = record.classifier, judge(guess, None, record.calibration)
    if settings.memory.classifier == "default":
        return own if record.calibration.memory.observations else Verdict(labels=own.labels)
    if classifier.fitted.logistic:
        labels, chance = classifier.fitted.logistic.predict(vector)
        return Verdict(chance, labels)
    return Verdict(labels=nearest_labels(classifier.cases, vector) or own.labels)


def _fitting(labels: Labels | None, spec: TaskSpec) -> str | None:
    """Writes labels as an answer, or gives None if the schema refuses a set of that size."""
    if labels is None or (spec.form.json_schema and misfit(list(labels), spec.form.json_schema)):
        return None
    return as_answer(labels, spec.form)


def _assessment(spec: TaskSpec, guess: Guess, verdict: Verdict, settings: Settings) -> Assessment:
    chance = None if verdict.confidence is None else round(verdict.confidence, 3)
    runners_up = ((_fitting(labels, spec), p) for labels, p in verdict.runners_up[:NAMED])
    return Assessment(
        guess=guess,
        confidence=chance,
        needs_review=chance is None or chance < settings.review.below,
        audit=not (spec.has_key or settings.paper)
        and is_audited(spec.case, settings.review.audit_share, proven=chance is not None),
        alternatives=tuple(
            Alternative(answer=one, confidence=round(p, 3)) for one, p in runners_up if one
        ),
        field_confidence={name: round(p, 3) for name, p in verdict.fields.items()},
    )


def _supporters(
    near: Neighbourhood | None, labels: Labels | None, spec: TaskSpec
) -> tuple[str, ...]:
    backing = (case for case in (near.cases if near else ()) if case.id and case.labels == labels)
    return _task_ids(backing, spec)


def _task_ids(found: Iterable[Case], spec: TaskSpec) -> tuple[str, ...]:
    return tuple(case.task_id for case in found if case.user in (None, spec.user))[:NAMED]


def _shown_cases(db: Reader, query: AssessmentQuery) -> tuple[str, ...]:
    used = query.work.lessons_used
    uids = [uid_of(one) for member in query.work.attempts for one in used.get(member, ())]
    shown = db.among(select(cases.c.uid, cases.c.id, cases.c.user), cases.c.uid, set(uids))
    ids = {case.uid: case.id for case in shown if case.user in (None, query.spec.user)}
    return tuple(dict.fromkeys(ids[uid] for uid in uids if uid in ids))
