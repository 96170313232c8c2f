"""Gives tasks their jobs and niches, within the transaction that stores them."""

from sqlalchemy import bindparam, select

from evomesh.job import Job
from evomesh.messages.work import TaskSpec
from evomesh.records import NicheCentre
from evomesh_memory.database.schema import niches
from evomesh_memory.database.transaction import Writer
from evomesh_memory.ledger.freezing import is_frozen
from evomesh_memory.ledger.named_jobs import in_job, jobs_with_digest, takes
from evomesh_memory.ledger.niches.assign import absorb, assign_niche, shape_of, with_shape
from evomesh_memory.ledger.niches.missing_forms import complete_cases

GENERAL_NICHE = "general"  # of every unnamed task while learning is off
MOST_CENTRES = 256  # further named niches work as usual, but unnamed tasks do not join them
_CENTRES = select(niches.c.name, niches.c.centre).where(niches.c.tenant == bindparam("tenant"))


class Placer:
    def __init__(self, db: Writer) -> None:
        self._db = db
        self._centres: dict[str, dict[str, NicheCentre]] = {}  # by tenant
        self._jobs: dict[tuple[str, str], list[Job]] = {}  # by tenant and digest
        self._moved: set[tuple[str, str]] = set()

    def place(self, spec: TaskSpec) -> TaskSpec:
        """Gives the task with its job and a niche. An empty one means that it named none."""
        spec = self._with_job(spec)
        if spec.vector is None:
            return spec.replace(niche=spec.niche or GENERAL_NICHE)
        db, tenant, shape = self._db, spec.tenant, shape_of(spec.form)
        centres = self._centres_of(tenant)
        name = spec.niche or assign_niche(spec.vector, shape, centres, db.settings.niches)
        self.supply_form(placed := spec.replace(niche=name))
        old = centres.get(name)
        new = absorb(old, spec.vector, shape, named=bool(spec.niche))
        has_room = not new.named or len(centres) < MOST_CENTRES
        if new is not old and (not is_frozen(db, tenant) if old else has_room):
            centres[name] = new
            self._moved.add((tenant, name))
        return placed

    def supply_form(self, spec: TaskSpec) -> None:
        """Completes the niche's cases of format 1, if they lack this task's form."""
        centres = self._centres_of(spec.tenant)
        missing = centres[spec.niche].missing_forms if spec.niche in centres else ()
        if missing and (shape := shape_of(spec.form)) in missing:
            complete_cases(self._db, spec)
            left = tuple(one for one in missing if one != shape)
            centres[spec.niche] = centres[spec.niche].replace(missing_forms=left)
            self._moved.add((spec.tenant, spec.niche))

    def claim(self, spec: TaskSpec) -> None:
        """Lets tasks with this one's choices or schema join its niche, whatever they are about."""
        centres, shape = self._centres_of(spec.tenant), shape_of(spec.form)
        if centre := centres.get(spec.niche):
            centres[spec.niche] = with_shape(centre, shape)
            self._moved.add((spec.tenant, spec.niche))

    def save(self) -> None:
        for tenant, name in self._moved:
            store_centre(self._db, tenant, name, self._centres[tenant][name])

    def _with_job(self, spec: TaskSpec) -> TaskSpec:
        """Finds the named job, if any, whose question the task spells out."""
        if spec.job_name:
            return spec
        if (key := (spec.tenant, spec.job)) not in self._jobs:
            self._jobs[key] = jobs_with_digest(self._db, *key)
        return next((in_job(spec, job) for job in self._jobs[key] if takes(job, spec.niche)), spec)

    def _centres_of(self, tenant: str) -> dict[str, NicheCentre]:
        if tenant not in self._centres:
            self._centres[tenant] = dict(self._db.all(_CENTRES, tenant=tenant))
        return self._centres[tenant]


def store_centre(db: Writer, tenant: str, name: str, centre: NicheCentre) -> None:
    db.run(niches.delete().where(niches.c.tenant == tenant, niches.c.name == name))
    db.insert(niches, [{"tenant": tenant, "name": name, "centre": centre}])
