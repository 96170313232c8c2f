"""Which graded cases each job has, and the records of the jobs that are in use."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from concurrent.futures import Future
from copy import deepcopy
from itertools import islice
from pathlib import Path
from random import Random

from cachetools import LRUCache

from evomesh.hosting.resources import thread_pool
from evomesh.messages.work import TaskSpec
from evomesh_memory.advisor.jobs.fit_cache import FitCache, Revision, StoredFit, stamp_of
from evomesh_memory.advisor.jobs.grades import GradeReader
from evomesh_memory.advisor.jobs.model import JobModel, Refit
from evomesh_memory.database.transaction import Reader

JOBS_IN_RAM = 256
READ_AT_ONCE = 250  # so that other jobs' tasks are not held up
LEAST_TO_STORE = 30  # cases; fewer are fitted in a moment, and some callers open a job for each
SAMPLE = 500  # cases, whose fit stands in for that of over twice as many
LATEST = 32  # cases, in which learners look for a change

JobKey = tuple[str, str, str]
Blank = Callable[[], JobModel]  # makes a job's record, with no case in it


def key_of(spec: TaskSpec) -> JobKey:
    return spec.tenant, spec.niche, spec.job


class OpenJob:
    """A job's record, which follows the database and is refitted in another thread."""

    def __init__(
        self, key: JobKey, blank: Blank, reader: GradeReader, stamp: bytes, jobs: "JobRegistry"
    ) -> None:
        self.key, self.record = key, blank()
        self._blank, self._reader, self._stamp, self._jobs = blank, reader, stamp, jobs
        self.unread = dict.fromkeys(self._cases)
        self.stored: StoredFit | None = None  # from before a restart, until the cases are read
        self.is_ready = False  # its cases have been read, and it has a fit
        self._refit: Future[Refit] | None = None
        self._sample: Future[StoredFit] | None = None
        self._stand_in: JobModel | None = None  # the latest

    def load_fit(self, db: Reader) -> None:
        stored = self._jobs.fits.load(self._file(db), self._stamp)
        self.stored = stored if stored and stored.holds_for(self._cases) else None

    def read_some(self, db: Reader) -> bool:
        """Reads some of the new grades, and tells whether none is left."""
        if uids := list(islice(self.unread, READ_AT_ONCE)):
            self.record.put(self._reader.read(db, uids))
            for uid in uids:
                del self.unread[uid]
        if self.stored and not self.unread:
            self._resume(self.record, self.stored, self._cases)
            self.stored, self.is_ready = None, True
        return not self.unread

    @property
    def stopgap(self) -> StoredFit | None:
        """Gives the fit that answers until the job is ready, which takes long in a large one."""
        if self.is_ready:
            self._sample = self._stand_in = None
        if (sample := self._sample) and sample.done() and not sample.exception():
            return sample.result() if sample.result().holds_for(self._cases) else None
        return self.stored

    def fit_sample(self, db: Reader) -> Future[StoredFit] | None:
        """Starts a stopgap's fit if a large job lacks one, and gives any such fit."""
        if self.is_ready or self.stored or len(self._cases) <= 2 * SAMPLE:
            return None
        if self._sample is None or (self._sample.done() and not self.stopgap):
            drawn = dict(Random(0).sample(list(self._cases.items()), SAMPLE))
            work = self._record_of(db, drawn).plan_refit()
            self._sample = self._jobs.fitter.submit(lambda: StoredFit(work(), drawn))
        return self._sample

    def stand_in(self, db: Reader, fit: StoredFit, nearest: Collection[str]) -> JobModel:
        """Gives a record for one task, from a stopgap and the few cases that bear on the task."""
        uids = {*nearest, *islice(reversed(self._cases), LATEST)}
        self._resume(record := self._record_of(db, uids), fit, uids)
        if self._stand_in:  # or its programs would have to run on the cases again, without end
            record.book.programs = self._stand_in.book.programs
        self._stand_in = record
        return record

    def withdraw(self, uid: str) -> None:
        """Drops all that a case's grade has taught."""
        self.unread.pop(uid, None)
        self.record.remove(uid)
        if self.stored and uid in self.stored.cases:
            self.stored = None

    def refit(self, db: Reader, *, anyway: bool = False) -> Future[Refit] | None:
        """Takes up a refit that has ended, starts one that is due, and gives any that runs."""
        if (ended := self._refit) and ended.done():
            self._refit = None
            self.record.adopt(ended.result())
        is_due = self.record.is_stale or (anyway and self.record.changes)
        if self._refit is None and is_due:
            work, seen = self.record.plan_refit(), dict(self._cases)
            self._refit = self._jobs.fitter.submit(self._fit, work, seen, self._file(db))
        return self._refit

    def _record_of(self, db: Reader, uids: Collection[str]) -> JobModel:
        record = self._blank()
        record.put(deepcopy(self._reader).read(db, uids))
        return record

    def _resume(self, record: JobModel, fit: StoredFit, uids: Iterable[str]) -> None:
        now = self._cases
        record.resume(fit.refit, {uid for uid in uids if fit.cases.get(uid) != now[uid]})

    def _fit(self, work: Callable[[], Refit], cases: dict[str, Revision], file: Path) -> Refit:
        refit = work()
        if len(cases) >= LEAST_TO_STORE:
            self._jobs.fits.save(file, self._stamp, StoredFit(refit, cases))
        return refit

    def _file(self, db: Reader) -> Path:
        return self._jobs.fits.file_of(db, self.key[0], repr(self.key))

    @property
    def _cases(self) -> dict[str, Revision]:
        return self._jobs.graded_by_job().get(self.key, {})


class JobRegistry:
    """The jobs' graded cases and open records. One thread at a time may use it."""

    def __init__(self) -> None:
        self.fitter = thread_pool(JOBS_IN_RAM, "fitter")  # no job waits for another's
        self._graded: dict[JobKey, dict[str, Revision]] = defaultdict(dict)  # the latest last
        self.fits = FitCache()
        self._jobs: dict[str, JobKey] = {}
        self._open: LRUCache[JobKey, OpenJob] = LRUCache(JOBS_IN_RAM)

    def has_grades(self, key: JobKey) -> bool:
        return bool(self._graded.get(key))

    def graded_by_job(self) -> Mapping[JobKey, dict[str, Revision]]:
        return self._graded

    def get(self, key: JobKey) -> OpenJob | None:
        return self._open.get(key)

    def open(
        self, db: Reader, key: JobKey, blank: Blank, reader: GradeReader, fitted_as: object
    ) -> OpenJob:
        """Opens a job. A stored fit is used only if it had the same `fitted_as`."""
        self._open[key] = job = OpenJob(key, blank, reader, stamp_of(db, fitted_as), self)
        job.load_fit(db)
        return job

    def note(self, uid: str, key: JobKey, revision: Revision) -> None:
        """Hears that a graded case has changed."""
        if (before := self._jobs.get(uid)) and before != key:
            self.withdraw(uid)
        cases, job = self._graded[key], self._open.get(key)
        earlier = cases.pop(uid, revision)
        self._jobs[uid], cases[uid] = key, revision
        if job:
            if revision.grade < earlier.grade:  # a rollback has brought back an older one
                job.withdraw(uid)
            job.unread[uid] = None

    def withdraw(self, uid: str) -> None:
        """Hears that a case has no grade now."""
        if key := self._jobs.pop(uid, None):
            del self._graded[key][uid]
            if job := self._open.get(key):
                job.withdraw(uid)
            if not self._graded[key]:
                del self._graded[key]
                self._open.pop(key, None)

    def forget(self, uid: str) -> None:
        self.withdraw(uid)
        for job in self._open.values():
            job.record.book.ungraded.remove(uid)
