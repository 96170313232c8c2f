"""Makes a job or a new version of one, and gives it the cases that are its own."""

from collections.abc import Collection, Mapping

from sqlalchemy import ColumnElement, func, select

from evomesh.errors import Conflict, NotFound
from evomesh.job import Job, JobDefinition, JobHistory
from evomesh.messages.memory import ForTenant
from evomesh.messages.requests import JobRequest
from evomesh.messages.versions import RollbackRequest
from evomesh_memory.database.rows import SPEC, spec_of
from evomesh_memory.database.schema import cases, job_versions, jobs, niches
from evomesh_memory.database.transaction import Reader, Writer
from evomesh_memory.ledger.named_jobs import (
    add_version,
    definition_of,
    digests_of,
    find_job,
    list_jobs,
    list_versions,
    question_of,
    read_job,
    set_niche,
)
from evomesh_memory.ledger.versions.standings import hand_down, import_standings


def apply_job(db: Writer, request: JobRequest) -> Job:
    """Makes the job, or a new version if its definition has changed."""
    tenant, name, definition = request.tenant, request.name, request.definition
    if request.inherit and (before := _unnamed(db, request)):
        apply_job(db, request.replace(definition=before, inherit=None))
    old, question = find_job(db, tenant, name), question_of(db, tenant, name)
    if old is None:
        db.insert(jobs, [{"tenant": tenant, "name": name, "niche": name}])
    # As text, since the order of choices and of a schema's fields is in the prompt.
    if old is None or old.definition.model_dump_json() != definition.model_dump_json():
        add_version(db, tenant, name, definition)
        _adopt(db, tenant, read_job(db, request))
        if old and (new := question_of(db, tenant, name)) != question:
            hand_down(db, tenant, name, old.version, question, new)
    return read_job(db, request)


def earlier_version(db: Reader, wanted: RollbackRequest) -> JobRequest:
    *earlier, latest = list_versions(db, wanted).items
    found = [one for one in (*earlier, latest) if one.version == wanted.version]
    if not (found := earlier if wanted.version is None else found):
        which = "earlier version" if wanted.version is None else f"version {wanted.version}"
        raise NotFound(f"{wanted.name} has no {which}; its latest is {latest.version}.")
    return JobRequest(tenant=wanted.tenant, name=wanted.name, definition=found[-1].definition)


def import_jobs(
    db: Writer, tenant: str, imported: Collection[JobHistory], doubts: Mapping[int, str]
) -> None:
    """Stores an export's jobs, after its cases. A definition that was here stays the latest."""
    present = list_jobs(db, ForTenant(tenant=tenant)).items
    for job in {one.name: one for one in imported}.values():
        for table in (job_versions, jobs):
            db.run(table.delete().where(table.c.tenant == tenant, table.c.name == job.name))
        db.insert(jobs, [{"tenant": tenant, "name": job.name, "niche": job.niche}])
        for version, definition in {v.version: v.definition for v in job.versions}.items():
            add_version(db, tenant, job.name, definition, version=version)
        question = question_of(db, tenant, job.name)
        import_standings(db, tenant, job.name, question, doubts, job.checking_since)
    for own in present:
        request = JobRequest(tenant=tenant, name=own.name, definition=own.definition)
        _adopt(db, tenant, apply_job(db, request))


def _unnamed(db: Reader, request: JobRequest) -> JobDefinition | None:
    """Gives the definition of the job to inherit from, unless that has been done."""
    its = select(*SPEC, cases.c.grader).where(
        cases.c.tenant == request.tenant, cases.c.job == request.inherit
    )
    case = db.first(its.order_by(cases.c.pk.desc()).limit(1))
    if case is None or not digests_of(found := definition_of(spec_of(case), case.grader)):
        raise NotFound(f"No job with an instruction or a form has the digest {request.inherit}.")
    if case.job_name == request.name:
        return None
    if case.job_name:
        raise Conflict(
            f"That job is named {case.job_name}, so apply the definition under that name."
        )
    return found


def _adopt(db: Writer, tenant: str, job: Job) -> None:
    """Settles the job's niche, and takes the cases there that ask its question under no name."""
    own = cases.c.tenant == tenant
    unnamed = [own, cases.c.job_name.is_(None), cases.c.job.in_(digests_of(job))]
    niche = job.niche or job.niche_in_use
    if not (job.niche or db.first(select(cases.c.pk).where(own, cases.c.job_name == job.name))):
        niche = _niche_of(db, tenant, job, unnamed)
    set_niche(db, tenant, job.name, niche)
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
