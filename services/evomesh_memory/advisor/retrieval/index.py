"""Every graded case's vector, in RAM. It is a cache that follows the database."""

from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np
from sqlalchemy import bindparam, select

from evomesh.embeddings.vectors import Array, from_bytes, unpack
from evomesh.records import Vector
from evomesh_memory.advisor.jobs.fit_cache import Revision
from evomesh_memory.advisor.jobs.registry import JobRegistry
from evomesh_memory.advisor.vectors import Places, VectorMatrix, VectorStore
from evomesh_memory.database.engine import LATEST_SEQ
from evomesh_memory.database.schema import cases, changes
from evomesh_memory.database.transaction import Reader, Row

_CHANGED = (
    select(
        *(cases.c[n] for n in ("uid", "tenant", "niche", "job", "user", "counts")),
        *(cases.c[n] for n in ("changed", "spec", "teamwork", "embedder", "vector")),
        *(cases.c.in_balance, cases.c.grade, cases.c.credit, cases.c.doubt),
    )
    .where(cases.c.changed > bindparam("after"))
    .order_by(cases.c.changed)
    .execution_options(yield_per=1000)
)
_REMOVED = (
    select(changes.c.seq, changes.c.tenant, changes.c.removed)
    .where(changes.c.seq > bindparam("after"), changes.c.removed.is_not(None))
    .order_by(changes.c.seq)
)

Users = Collection[str | None] | None


@dataclass(frozen=True, slots=True)
class IndexedCase:
    uid: str
    job: str
    user: str | None
    changed: int
    counts: bool
    reward: float
    structure: str | None  # None: it was loaded


class NicheIndex:
    """The cases of one niche whose vectors one embedder made."""

    def __init__(self, width: int) -> None:
        self.cases: list[IndexedCase] = []
        self.matrix = VectorMatrix(VectorStore(width))
        self._places: dict[str, int] = {}
        self._jobs = np.zeros(0, np.int32)  # by place; 0 for a case that has gone
        self._job_numbers: dict[str, int] = defaultdict(lambda: len(self._job_numbers) + 1)
        self._users = np.zeros(0, np.int32)  # by place
        self._user_numbers: dict[str | None, int] = {None: 0}

    def put(self, case: IndexedCase, vector: Array) -> None:
        place = self._places.setdefault(case.uid, len(self.cases))
        self.cases[place : place + 1] = [case]
        self.matrix.put(place, vector)
        if place == len(self._jobs):
            self._jobs = np.pad(self._jobs, (0, place // 2 + 16))
            self._users = np.pad(self._users, (0, place // 2 + 16))
        self._jobs[place] = self._job_numbers[case.job]
        self._users[place] = self._user_numbers.setdefault(case.user, len(self._user_numbers))

    def remove(self, uid: str) -> None:
        if uid in self._places:
            self._jobs[self._places[uid]] = 0

    def places(self, job: str | None = None, users: Users = None) -> Places:
        """Gives the places of one job's cases, or of all; and of these users' cases, or of all."""
        found = np.flatnonzero(
            self._jobs > 0 if job is None else self._jobs == self._job_numbers.get(job, -1)
        )
        if users is None or (len(self._user_numbers) == 1 and None in users):
            return found
        return found[np.isin(self._users[found], [self._user_numbers.get(u, -1) for u in users])]

    def nearest(
        self,
        query: Vector,
        count: int,
        job: str | None = None,
        only: Callable[[IndexedCase], bool] | None = None,
        users: Users = None,
    ) -> list[tuple[IndexedCase, float]]:
        """Finds the most similar cases. Of two alike, the one that was graded last comes first."""
        among = self.places(job, users)
        if only:
            among = among[[only(self.cases[place]) for place in among]] if len(among) else among
        found = zip(*self.matrix.nearest(unpack(query), among, count), strict=True)
        matches = [(self.cases[place], float(cosine)) for place, cosine in found]
        return sorted(matches, key=lambda match: (match[1], match[0].changed), reverse=True)


class CaseIndex:
    """The graded cases of every niche. One thread at a time may use it."""

    def __init__(self) -> None:
        self._niches: dict[tuple[str, str, str, int], NicheIndex] = {}
        self.jobs = JobRegistry()
        self._cursor = 0

    def of_niche(self, tenant: str, niche: str, like: Vector) -> NicheIndex:
        width = len(unpack(like))
        return self._niches.get((tenant, niche, like.model, width)) or NicheIndex(width)

    def of_tenant(self, tenant: str, like: Vector) -> list[NicheIndex]:
        kind = (tenant, like.model, len(unpack(like)))
        return [
            index for (whose, _, *made), index in self._niches.items() if (whose, *made) == kind
        ]

    def catch_up(self, db: Reader) -> None:
        if (latest := db.value(LATEST_SEQ)) == self._cursor:
            return
        removals = db.all(_REMOVED, after=self._cursor)
        for tenant, seq in {row.tenant: row.seq for row in removals}.items():
            self.jobs.fits.erase(db, tenant, seq)
        for uid in (uid for row in removals for uid in row.removed if self._cursor):
            self.jobs.forget(uid)
            for index in self._niches.values():
                index.remove(uid)
        for row in db.connection.execute(_CHANGED, {"after": self._cursor}):
            if row.grade is None or row.doubt:
                self.jobs.withdraw(row.uid)
            if row.grade is not None:
                key = (row.tenant, row.niche, row.job)
                self.jobs.note(row.uid, key, Revision(0 if row.doubt else row.grade, row.changed))
            if row.vector is not None:
                self._take(row)
        self._cursor = latest

    def _take(self, row: Row) -> None:
        vector = from_bytes(row.vector)
        key = (row.tenant, row.niche, row.embedder, len(vector))
        if key not in self._niches:
            self._niches[key] = NicheIndex(len(vector))
        if row.grade is None or row.doubt or row.spec.is_private:
            self._niches[key].remove(row.uid)
            return
        case = IndexedCase(
            uid=row.uid,
            job=row.job,
            user=row.user,
            changed=row.changed,
            counts=row.counts or row.in_balance,
            reward=row.credit,
            structure=row.teamwork.structure if row.teamwork else None,
        )
        self._niches[key].put(case, vector)
