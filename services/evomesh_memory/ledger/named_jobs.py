"""Stores named jobs and their versions.

Evidence is kept by niche and digest, and a version only points at it. So a name adopts what is
there without moving it. A version that changes the question hands the cases down to its digest.
"""

from collections.abc import Iterable, Mapping

from sqlalchemy import ColumnElement, Text, bindparam, false, func, select

from evomesh.errors import NotFound, UserError
from evomesh.grading.expectation import answer_form
from evomesh.job import Job, JobDefinition, JobHistory, JobVersion, unknown_job
from evomesh.messages.memory import ForTenant
from evomesh.messages.requests import Many, Named
from evomesh.messages.work import TaskSpec
from evomesh.renaming import renamed_choices
from evomesh.task import GraderName, Task
from evomesh_memory.database.schema import cases, job_versions, jobs
from evomesh_memory.database.transaction import Reader, Row, Writer
from evomesh_memory.ledger.jobs import job_of

# Where a job does not fix the form of its answers, each task's reference does. One of each sort:
_REFERENCES = (None, "word", "1", "{}", "many words " * 50)
EVERY_VERSION = (
    select(jobs, *(job_versions.c[n] for n in ("version", "definition", "question", "digests")))
    .join_from(
        jobs,
        job_versions,
        (jobs.c.tenant == job_versions.c.tenant) & (jobs.c.name == job_versions.c.name),
    )
    .where(job_versions.c.void == false())
)
_VERSIONS = EVERY_VERSION.where(jobs.c.tenant == bindparam("tenant"))
_OLDEST_FIRST = _VERSIONS.order_by(jobs.c.name, job_versions.c.version)
_LATEST = (
    _VERSIONS.where(jobs.c.name == bindparam("name"))
    .order_by(job_versions.c.version.desc())
    .limit(1)
)
# A job that only has the niche of its name came second, and the digest stays with the adopter.
_WITH_DIGEST = _VERSIONS.where(
    job_versions.c.digests.contains(bindparam("digest", type_=Text))
).order_by(func.coalesce(jobs.c.niche, "") == jobs.c.name, jobs.c.name, -job_versions.c.version)


def list_jobs(db: Reader, whose: ForTenant) -> Many[Job]:
    latest = {row.name: row for row in db.all(_OLDEST_FIRST, tenant=whose.tenant)}
    return Many[Job](items=tuple(map(_job, latest.values())))


def find_job(db: Reader, tenant: str, name: str) -> Job | None:
    row = db.first(_LATEST, tenant=tenant, name=name.replace("\0", " "))
    return _job(row) if row else None


def read_job(db: Reader, wanted: Named) -> Job:
    if job := find_job(db, wanted.tenant, wanted.name):
        return job
    raise NotFound(unknown_job(wanted.name))


def versions_of(db: Reader, tenant: str, name: str) -> list[JobVersion]:
    """Lists a job's versions, the oldest first."""
    rows = db.all(_OLDEST_FIRST.where(jobs.c.name == name), tenant=tenant)
    return [JobVersion(version=row.version, definition=row.definition) for row in rows]


def list_versions(db: Reader, wanted: Named) -> Many[JobVersion]:
    return Many[JobVersion](items=tuple(versions_of(db, wanted.tenant, read_job(db, wanted).name)))


def question_of(db: Reader, tenant: str, name: str) -> int:
    """Gives the number of the latest version's question."""
    latest = db.first(_LATEST, tenant=tenant, name=name)
    return int(latest.question) if latest else 0


def definition_of(spec: TaskSpec, grader: GraderName | None) -> JobDefinition:
    """Gives the definition that a task spells out. It is empty if the task has only a prompt."""
    return JobDefinition.model_construct(
        instruction=spec.instruction,
        choices=() if spec.form.option_texts else spec.form.stated_choices,
        json_schema=spec.form.json_schema,
        grader=grader,
    )


def jobs_named_by(db: Reader, tenant: str, tasks: Iterable[Task]) -> dict[str, Job]:
    found = {}
    for name in {task.job for task in tasks if task.job}:
        if (job := find_job(db, tenant, name)) is None:
            raise UserError(f"job: {unknown_job(name)}")
        found[name] = job
    return found


def jobs_with_digest(db: Reader, tenant: str, digest: str) -> list[Job]:
    return list(map(_job, db.all(_WITH_DIGEST, tenant=tenant, digest=digest)))


def takes(job: Job, niche: str) -> bool:
    """Tells whether a task's niche, which is empty if it named none, can be the job's."""
    return job.niche_in_use is None or niche in ("", job.niche_in_use)


def in_job(spec: TaskSpec, job: Job) -> TaskSpec:
    if not takes(job, spec.niche):
        raise UserError(f"niche: the job {job.name!r} has its own, so leave it out")
    return spec.replace(
        job_name=job.name,
        job_version=job.version,
        unchecked=job.checking,
        niche=job.niche_in_use or spec.niche,
        check=spec.check or job.check,
        thrift=job.thrift,
        max_error=job.max_error,
    )


def of_job(db: Reader, tenant: str, name: str | None) -> list[ColumnElement[bool]]:
    """Gives a list's condition for `?job=`, which takes in all of that job's versions."""
    if name is None:
        return []
    return [cases.c.job_name == read_job(db, Named(tenant=tenant, name=name)).name]


def rename_in_jobs(
    db: Writer, tenant: str, niche: str, names: Mapping[str, str], renaming: int
) -> None:
    """Gives a new version to each of the niche's jobs that offers a label which is renamed."""
    for job in list_jobs(db, ForTenant(tenant=tenant)).items:
        if job.niche_in_use == niche and names.keys() & job.choices:
            renamed = job.definition.replace(choices=renamed_choices(job.choices, names))
            add_version(db, tenant, job.name, renamed, renaming)


def leave_niche(db: Writer, tenant: str, niche: str) -> None:
    """Drops an erased niche's name, unless a definition states it."""
    for job in list_jobs(db, ForTenant(tenant=tenant)).items:
        if job.niche_in_use == niche:
            set_niche(db, tenant, job.name, job.niche or job.name)


def export_jobs(db: Reader, tenant: str) -> tuple[JobHistory, ...]:
    rows = db.all(_OLDEST_FIRST, tenant=tenant)
    return tuple(
        JobHistory(
            name=name,
            niche=latest.niche,
            checking_since=latest.compared_with if latest.checking else None,
            versions=tuple(
                JobVersion(version=row.version, definition=row.definition)
                for row in rows
                if row.name == name
            ),
        )
        for name, latest in {row.name: row for row in rows}.items()
    )


def _job(row: Row) -> Job:
    known = {"name": row.name, "version": row.version, "niche_in_use": row.niche}
    return Job.model_construct(**dict(row.definition) | known, checking=bool(row.checking))


def digests_of(definition: JobDefinition) -> set[str]:
    """Gives the digests of the job's tasks. A grader alone is too little to know them by."""
    if not (definition.instruction or definition.choices or definition.json_schema):
        return set()
    tasks = (definition.spelt_out(Task(prompt="?", reference=one)) for one in _REFERENCES)
    return {job_of(task.instruction, answer_form(task)) for task in tasks}


def kindred_jobs(spec: TaskSpec) -> set[str]:
    """Gives the digests that the task would have with other references, or none, and its own."""
    forms = [answer_form(Task(prompt="?", reference=one)) for one in _REFERENCES]
    digests = {job_of(spec.instruction, form) for form in forms}
    return digests if spec.job in digests else {spec.job}


def add_version(
    db: Writer,
    tenant: str,
    name: str,
    definition: JobDefinition,
    renaming: int | None = None,
    version: int | None = None,
) -> None:
    its = (job_versions.c.tenant == tenant, job_versions.c.name == name)
    version = version or 1 + (db.value(select(func.max(job_versions.c.version)).where(*its)) or 0)
    row: dict[str, object] = {"tenant": tenant, "name": name, "version": version}
    digests = " ".join(sorted(digests_of(definition)))
    earlier = db.all(_OLDEST_FIRST.where(jobs.c.name == name), tenant=tenant)
    alike = earlier if renaming else [one for one in earlier if one.digests == digests]
    row |= {"definition": definition, "digests": digests, "renaming": renaming}
    db.insert(job_versions, [row | {"question": alike[-1].question if alike else version}])


def set_niche(db: Writer, tenant: str, name: str, niche: str | None) -> None:
    db.run(jobs.update().where(jobs.c.tenant == tenant, jobs.c.name == name).values(niche=niche))
