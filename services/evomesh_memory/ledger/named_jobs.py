"""Stores named jobs and their versions.

Evidence is kept by niche and digest, and a version only points at it. So a name adopts what is
there without moving it, and a version that leaves the question alone keeps all of it.
"""

from collections.abc import Collection, Iterable, Mapping

from sqlalchemy import ColumnElement, Text, bindparam, false, func, select

from evomesh.errors import NotFound, UserError
from evomesh.grading.expectation import answer_form
from evomesh.job import Job, JobDefinition, JobHistory, JobVersion, unknown_job
from evomesh.messages.memory import ForTenant
from evomesh.messages.requests import JobRequest, Many, Named
from evomesh.messages.work import TaskSpec
from evomesh.renaming import renamed_choices
from evomesh.task import Task
from evomesh_memory.database.schema import cases, job_versions, jobs, niches
from evomesh_memory.database.transaction import Reader, Row, Writer
from evomesh_memory.ledger.jobs import job_of

# Where a job does not fix the form of its answers, each task's reference does. One of each sort:
_REFERENCES = (None, "word", "1", "{}", "many words " * 50)
_VERSIONS = (
    select(jobs.c.name, jobs.c.niche, job_versions.c.version, job_versions.c.definition)
    .join_from(
        jobs,
        job_versions,
        (jobs.c.tenant == job_versions.c.tenant) & (jobs.c.name == job_versions.c.name),
    )
    .where(jobs.c.tenant == bindparam("tenant"), job_versions.c.void == false())
)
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


def jobs_named_by(db: Reader, tenant: str, tasks: Iterable[Task]) -> dict[str, Job]:
    found = {}
    for name in {task.job for task in tasks if task.job}:
        if (job := find_job(db, tenant, name)) is None:
            raise UserError(f"job: {unknown_job(name)}")
        found[name] = job
    return found


def jobs_with_digest(db: Reader, tenant: str, digest: str) -> list[Job]:
    return list(map(_job, db.all(_WITH_DIGEST, tenant=tenant, digest=digest)))


def takes(job: Job, spec: TaskSpec) -> bool:
    """Tells whether the task's niche, which is empty if it named none, can be the job's."""
    return job.niche_in_use is None or spec.niche in ("", job.niche_in_use)


def in_job(spec: TaskSpec, job: Job) -> TaskSpec:
    if not takes(job, spec):
        raise UserError(f"niche: the job {job.name!r} has its own, so leave it out")
    return spec.replace(
        job_name=job.name,
        job_version=job.version,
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


def apply_job(db: Writer, request: JobRequest) -> Job:
    """Makes the job, or a new version if its definition has changed."""
    tenant, name, definition = request.tenant, request.name, request.definition
    old = find_job(db, tenant, name)
    if old is None:
        db.insert(jobs, [{"tenant": tenant, "name": name, "niche": name}])
    # As text, since the order of choices and of a schema's fields is in the prompt.
    if old is None or old.definition.model_dump_json() != definition.model_dump_json():
        _add_version(db, tenant, name, definition)
        _adopt(db, tenant, read_job(db, request))
    return read_job(db, request)


def rename_in_jobs(
    db: Writer, tenant: str, niche: str, names: Mapping[str, str], renaming: int
) -> None:
    """Gives a new version to each of the niche's jobs that offers a label which is renamed."""
    for job in list_jobs(db, ForTenant(tenant=tenant)).items:
        if job.niche_in_use == niche and names.keys() & job.choices:
            renamed = job.definition.replace(choices=renamed_choices(job.choices, names))
            _add_version(db, tenant, job.name, renamed, renaming)


def leave_niche(db: Writer, tenant: str, niche: str) -> None:
    """Drops an erased niche's name, unless a definition states it."""
    for job in list_jobs(db, ForTenant(tenant=tenant)).items:
        if job.niche_in_use == niche:
            _set_niche(db, tenant, job.name, job.niche or job.name)


def export_jobs(db: Reader, tenant: str) -> tuple[JobHistory, ...]:
    rows = db.all(_OLDEST_FIRST, tenant=tenant)
    return tuple(
        JobHistory(
            name=name,
            niche=niche,
            versions=tuple(
                JobVersion(version=row.version, definition=row.definition)
                for row in rows
                if row.name == name
            ),
        )
        for name, niche in {row.name: row.niche for row in rows}.items()
    )


def import_jobs(db: Writer, tenant: str, imported: Collection[JobHistory]) -> None:
    """Stores an export's jobs, after its cases. A definition that was here stays the latest."""
    present = list_jobs(db, ForTenant(tenant=tenant)).items
    for job in {one.name: one for one in imported}.values():
        for table in (job_versions, jobs):
            db.run(table.delete().where(table.c.tenant == tenant, table.c.name == job.name))
        db.insert(jobs, [{"tenant": tenant, "name": job.name, "niche": job.niche}])
        for version, definition in {v.version: v.definition for v in job.versions}.items():
            _add_version(db, tenant, job.name, definition, version=version)
    for own in present:
        request = JobRequest(tenant=tenant, name=own.name, definition=own.definition)
        _adopt(db, tenant, apply_job(db, request))


def _job(row: Row) -> Job:
    known = {"name": row.name, "version": row.version, "niche_in_use": row.niche}
    return Job.model_construct(**dict(row.definition) | known)


def digests_of(definition: JobDefinition) -> set[str]:
    """Gives the digests of the job's tasks. A grader alone is too little to know them by."""
    if not (definition.instruction or definition.choices or definition.json_schema):
        return set()
    tasks = (definition.spelt_out(Task(prompt="?", reference=one)) for one in _REFERENCES)
    return {job_of(task.instruction, answer_form(task)) for task in tasks}


def _add_version(
    db: Writer,
    tenant: str,
    name: str,
    definition: JobDefinition,
    renaming: int | None = None,
    version: int | None = None,
) -> None:
    its = (job_versions.c.tenant == tenant, job_versions.c.name == name)
    version = version or 1 + (db.value(select(func.max(job_versions.c.version)).where(*its)) or 0)
    row = {"tenant": tenant, "name": name, "version": version, "renaming": renaming}
    digests = " ".join(sorted(digests_of(definition)))
    db.insert(job_versions, [row | {"definition": definition, "digests": digests}])


def _adopt(db: Writer, tenant: str, job: Job) -> None:
    """Settles the job's niche, and takes the cases there that ask its question under no name."""
    own = cases.c.tenant == tenant
    unnamed = [own, cases.c.job_name.is_(None), cases.c.job.in_(digests_of(job))]
    niche = job.niche or job.niche_in_use
    if not (job.niche or db.first(select(cases.c.pk).where(own, cases.c.job_name == job.name))):
        niche = _niche_of(db, tenant, job, unnamed)
    _set_niche(db, tenant, job.name, niche)
    unnamed += [] if niche is None else [cases.c.niche == niche]
    db.run(cases.update().where(*unnamed).values(job_name=job.name))


def _niche_of(db: Reader, tenant: str, job: Job, its: list[ColumnElement[bool]]) -> str | None:
    """Picks the niche with most of these cases, or none if the pool spread them by subject."""
    by_size = (func.count(cases.c.grade).desc(), func.count().desc(), cases.c.niche)
    found = db.column(select(cases.c.niche).where(*its).group_by(cases.c.niche).order_by(*by_size))
    if len(found) > 1 and not (job.choices or job.json_schema):
        centres = db.among(select(niches).where(niches.c.tenant == tenant), niches.c.name, found)
        if sum(not row.centre.named for row in centres) == len(found):
            return None
    return str(found[0]) if found else job.name


def _set_niche(db: Writer, tenant: str, name: str, niche: str | None) -> None:
    db.run(jobs.update().where(jobs.c.tenant == tenant, jobs.c.name == name).values(niche=niche))
