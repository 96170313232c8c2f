"""Puts a job's model to a task: memory's own answer, and its verdict on a team's."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice

from sqlalchemy import select

from evomesh.answers.compare.fields import FieldPath
from evomesh.answers.spec.checks import FieldCheck, complaints, with_values
from evomesh.answers.spec.schemas import declared_fields
from evomesh.config.settings import Settings
from evomesh.kinds.registry import kind_of
from evomesh.messages.assessment import WHOLE, Assessment, Guess
from evomesh.messages.memory import AssessmentQuery
from evomesh.messages.work import Assessed, TaskSpec
from evomesh.records import Vector
from evomesh.task import Alternative
from evomesh.text import CASE_CHARACTERS
from evomesh_memory.advisor.cases.casebook import JobSpec, Query
from evomesh_memory.advisor.cases.parts import Values
from evomesh_memory.advisor.confidence.agreement import team_answer
from evomesh_memory.advisor.confidence.audits import is_audited
from evomesh_memory.advisor.confidence.checks import oddly_empty
from evomesh_memory.advisor.confidence.decision import Verdict, judge, may_answer, rank
from evomesh_memory.advisor.confidence.doubts import AddedLesson, overrules
from evomesh_memory.advisor.confidence.signals import TeamAnswer
from evomesh_memory.advisor.jobs.grades import speaks_for_itself
from evomesh_memory.advisor.jobs.lessons import added_lessons
from evomesh_memory.advisor.jobs.model import JobModel
from evomesh_memory.advisor.jobs.programs import by_programs
from evomesh_memory.advisor.learners.registry import learners_for
from evomesh_memory.database.schema import cases
from evomesh_memory.database.transaction import Reader
from evomesh_memory.ledger.freezing import is_frozen
from evomesh_memory.ledger.lessons.live import uid_of

NAMED = 3  # alternatives, and cases
SHORTLIST_RISK = 0.05  # that the answer is not even among memory's first few candidates
SURE = 0.9  # of one field

Sentences = Mapping[str, Vector]


@dataclass(frozen=True)
class Consulted:
    own: Assessed | None = None  # memory's answer, if it will do without a model
    shortlist: tuple[str, ...] = ()  # else the only choices that are worth listing
    checks: tuple[FieldCheck, ...] = ()  # and what the members are held to
    guess: Guess = field(default_factory=Guess)


@dataclass(frozen=True)
class Advice:
    """What a job's cases say of one task."""

    guess: Guess = field(default_factory=Guess)
    checks: tuple[FieldCheck, ...] = ()
    task: Query | None = None  # None: they are not to speak for it


def job_of_task(spec: TaskSpec, settings: Settings) -> JobSpec:
    only_memory = settings.paths.recall_only
    recalls = settings.learning and settings.recall and settings.rules.fits_learners
    if not recalls or (settings.structure and not only_memory):
        return JobSpec(spec.form, learners=None)
    return JobSpec(
        spec.form,
        spec.instruction or "",
        learners=settings.memory.classifier if only_memory else "default",
    )


def may_consult(spec: TaskSpec, settings: Settings) -> bool:
    """Tells whether learners or checks could speak for it, since its text is all that matters."""
    has_tools = spec.form.tools or settings.tool_servers(spec.tenant, spec.niche)
    if has_tools or settings.acting:  # an answer from memory would leave the work undone
        return False
    if not (settings.learning and settings.rules.fits_learners) or spec.drill:
        return False
    has_learners = not spec.structure and learners_for(job_of_task(spec, settings))
    return speaks_for_itself(spec) and bool(has_learners or declared_fields(spec.form.json_schema))


def advise(db: Reader, model: JobModel, spec: TaskSpec, earlier: Guess | None = None) -> Advice:
    """An `earlier` guess stands, unless the job has gained or lost cases, or a near one changed."""
    if (vector := model.vector_of(spec.vector)) is None or not speaks_for_itself(spec):
        return Advice()
    task = model.book.query(spec.prompt, vector)
    if not may_consult(spec, db.settings):
        return Advice(model.locate(task))
    if spec.unchecked and not spec.structure:  # the version outranks the cases, as a lesson does
        guess = model.guess(task)
        return Advice(guess.doubting(dict.fromkeys(guess.parts, ()), "lesson"), task=task)
    lessons = added_lessons(db, model, spec, vector)
    checks = _checks(model, task, lessons) if db.settings.memory.checks else ()
    if spec.structure:
        return Advice(model.locate(task), checks)
    task = replace(task, by_programs=by_programs(db, model, spec))
    is_current = earlier and earlier.proposals and earlier.known == len(model.book.cases)
    if earlier and is_current and all(case.graded <= spec.submitted for case in task.graded):
        return Advice(earlier, checks, task)
    guess = model.guess(task, lessons)
    mixed = {
        one.part: one.hints
        for one in (earlier.proposals if earlier else ())
        if one.doubt == "mixed" and not guess.doubt_of(one.part)
    }
    return Advice(guess.doubting(mixed, "mixed"), checks, task)


def _checks(model: JobModel, task: Query, lessons: Iterable[AddedLesson]) -> tuple[FieldCheck, ...]:
    """Gives the checks that the nearest case obeys. A newer lesson may outdate them all."""
    if not task.graded or any(overrules(one, task.wording, task.graded[0]) for one in lessons):
        return ()
    return tuple(check for check in model.book.checks if not task.graded[0].breaks(check))


def consult(db: Reader, model: JobModel, spec: TaskSpec, sentences: Sentences) -> Consulted:
    advice, settings, calibration = advise(db, model, spec), db.settings, model.calibration
    vectors = {text: model.vector_of(vector) for text, vector in sentences.items()}
    guess = model.with_sentences(advice.guess, {t: v for t, v in vectors.items() if v is not None})
    is_forced = settings.paths.recall_only and guess.is_complete
    if is_forced or model.answers_alone(guess, spec.thrift_or(settings.thrift)):
        verdict = judge(guess, None, calibration)
        if not calibration.memory.observations:
            verdict = Verdict(parts={part: one[:1] for part, one in verdict.parts.items()})
        answer = kind_of(spec.form).join(verdict.values)
        if answer is not None and not complaints(model.book.checks, answer, spec.prompt):
            assessment = _assessment(spec, model, advice, verdict, settings)
            return Consulted(Assessed(answer=answer, assessment=assessment))

    def mends(part: FieldPath) -> bool:
        return may_answer(guess, part, calibration) and rank(guess, part, calibration)[0][1] >= SURE

    # Members need no second try at a field that memory mends for nothing.
    checks = tuple(check for check in advice.checks if not mends(check.path))
    return Consulted(shortlist=_shortlist(spec, model, guess), checks=checks, guess=guess)


def _shortlist(spec: TaskSpec, model: JobModel, guess: Guess) -> tuple[str, ...]:
    likely = [label for one in guess.proposals for label in one.shortlist]
    if len(spec.form.choices) <= 2 * len(likely) or not may_answer(guess, WHOLE, model.calibration):
        return ()
    risk = 1 - sum(chance for _, chance in rank(guess, WHOLE, model.calibration))
    return tuple(one for one in spec.form.choices if one in likely and risk < SHORTLIST_RISK)


def assess(db: Reader, model: JobModel | None, query: AssessmentQuery) -> Assessed:
    """Weighs a team's answer, and may overrule it. `model` is None if the job has no grades."""
    spec, work, theirs = query.spec, query.work, query.work.answer or ""
    advice, verdict, answer = Advice(), Verdict(), theirs
    if model:
        team = team_answer(spec, work, theirs, query.backers)
        advice = advise(db, model, spec, work.assessment.guess if work.assessment else None)
        if not team.values:
            advice = replace(advice, guess=advice.guess.replace(proposals=(), is_complete=False))
        answer, verdict = _mended(spec, model, advice.guess, team, theirs)
        if team.values and advice.task and not is_frozen(db, spec.tenant):
            model.hear(advice.guess, team)
            if not spec.has_key:
                model.book.hear(spec.case, spec.prompt, advice.task.vector, team.values)
        verdict = verdict.vetoed(complaints(advice.checks, answer, spec.prompt))
        verdict = verdict.vetoed(oddly_empty(team.values, model.book.cases.newest()))
    assessment = _assessment(spec, model, advice, verdict, db.settings)
    others = [own.answer for member, own in work.attempts.items() if member not in query.backers]
    if answer != theirs:
        assessment, others = assessment.replace(overruled=theirs), [theirs]
    dissent = [one for one in dict.fromkeys(others) if one and len(one) <= CASE_CHARACTERS]
    assessment = assessment.replace(
        backers=query.backers,
        cases=assessment.cases or _shown_cases(db, query),
        alternatives=assessment.alternatives
        or tuple(Alternative(answer=one) for one in dissent[:NAMED]),
    )
    return Assessed(answer=answer, assessment=assessment)


def _mended(
    spec: TaskSpec, model: JobModel, guess: Guess, team: TeamAnswer, answer: str
) -> tuple[str, Verdict]:
    """Gives each part its likeliest value, unless the form refuses the answer that they make."""
    verdict = judge(guess, team, model.calibration)
    better: Values = {p: v for p, v in verdict.values.items() if v != team.values.get(p)}
    if WHOLE in better:
        mended = kind_of(spec.form).join(better)
    else:
        mended = with_values(answer, better, spec.form)
    if mended is not None:
        return mended, verdict
    return answer, judge(
        guess.doubting(dict.fromkeys(guess.parts, ()), "unusable"), team, model.calibration
    )


def _assessment(
    spec: TaskSpec, model: JobModel | None, advice: Advice, verdict: Verdict, settings: Settings
) -> Assessment:
    chance = None if verdict.confidence is None else round(verdict.confidence, 3)
    runners_up = ((kind_of(spec.form).join(v), p) for v, p in verdict.runners_up[:NAMED])
    return Assessment(
        guess=advice.guess,
        confidence=chance,
        needs_review=chance is None or chance < settings.review.below,
        audit=settings.rules.samples_fairly
        and not spec.has_key
        and is_audited(spec.case, settings.review.audit_share, proven=chance is not None),
        alternatives=tuple(
            Alternative(answer=one, confidence=round(p, 3)) for one, p in runners_up if one
        ),
        field_confidence={name: round(p, 3) for name, p in verdict.fields.items()},
        cases=_supporters(spec, model, advice.task, verdict.values),
    )


def _supporters(
    spec: TaskSpec, model: JobModel | None, task: Query | None, values: Values
) -> tuple[str, ...]:
    """Names the nearest cases that have the answer's labels."""
    if not (model and task and values):
        return ()
    labels = [pair for pair in values.items() if pair[0] in model.book.job.labels]
    backing = (case for case in task.graded if all(case.has(*pair) for pair in labels))
    return tuple(islice((c.task_id for c in backing if c.user in (None, spec.user)), NAMED))


def _shown_cases(db: Reader, query: AssessmentQuery) -> tuple[str, ...]:
    used = query.work.lessons_used
    uids = [uid_of(one) for member in query.work.attempts for one in used.get(member, ())]
    shown = db.among(select(cases.c.uid, cases.c.id, cases.c.user), cases.c.uid, set(uids))
    ids = {case.uid: case.id for case in shown if case.user in (None, query.spec.user)}
    return tuple(dict.fromkeys(ids[uid] for uid in uids if uid in ids))
