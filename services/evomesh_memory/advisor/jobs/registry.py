"""Which graded cases each job has, and the records of the jobs that are in use."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice

from cachetools import LRUCache

from evomesh.hosting.resources import thread_pool
from evomesh.messages.work import TaskSpec
from evomesh_memory.advisor.jobs.grades import GradeReader
from evomesh_memory.advisor.jobs.model import JobModel, Refit
from evomesh_memory.database.transaction import Reader

JOBS_IN_RAM = 256
READ_AT_ONCE = 250  # so that other jobs' tasks are not held up

JobKey = tuple[str, str, str]


def key_of(spec: TaskSpec) -> JobKey:
    return spec.tenant, spec.niche, spec.job


class OpenJob:
    """A job's record, which follows the database and is refitted in another thread."""

    def __init__(self, record: JobModel, reader: GradeReader, fitter: ThreadPoolExecutor) -> None:
        self.record, self._reader, self._fitter = record, reader, fitter
        self.unread: dict[str, None] = {}
        self.is_ready = False  # its cases have been read, and fitted once
        self._refit: Future[Refit] | None = None

    def read_some(self, db: Reader) -> bool:
        """Reads some of the new grades, and tells whether none is left."""
        if uids := list(islice(self.unread, READ_AT_ONCE)):
            self.record.put(self._reader.read(db, uids))
            for uid in uids:
                del self.unread[uid]
        return not self.unread

    def refit(self, *, anyway: bool = False) -> Future[Refit] | None:
        """Takes up a refit that has ended, starts one that is due, and gives any that runs."""
        if (ended := self._refit) and ended.done():
            self._refit = None
            self.record.adopt(ended.result())
        if self._refit is None and (self.record.is_stale or (anyway and self.record.changes)):
            self._refit = self._fitter.submit(self.record.plan_refit())
        return self._refit

    @property
    def is_quick_to_fit(self) -> bool:
        return self.record.is_quick_to_fit


class JobRegistry:
    """The jobs' graded cases and open records. One thread at a time may use it."""

    def __init__(self) -> None:
        self.fitter = thread_pool(JOBS_IN_RAM, "fitter")  # no job waits for another's
        self._graded: dict[JobKey, dict[str, None]] = defaultdict(dict)
        self._jobs: dict[str, JobKey] = {}
        self._open: LRUCache[JobKey, OpenJob] = LRUCache(JOBS_IN_RAM)

    def has_grades(self, key: JobKey) -> bool:
        return bool(self._graded.get(key))

    def graded_by_job(self) -> Mapping[JobKey, Collection[str]]:
        return self._graded

    def get(self, key: JobKey) -> OpenJob | None:
        return self._open.get(key)

    def open(self, key: JobKey, record: JobModel, reader: GradeReader) -> OpenJob:
        self._open[key] = job = OpenJob(record, reader, self.fitter)
        job.unread = dict(self._graded.get(key, {}))
        return job

    def note(self, uid: str, key: JobKey | None) -> None:
        """Hears that a case has changed. With no key, it has no grade now."""
        if (before := self._jobs.get(uid)) and before != key:
            del self._jobs[uid], self._graded[before][uid]
            if job := self._open.get(before):
                job.unread.pop(uid, None)
                job.record.remove(uid)
            if not self._graded[before]:
                del self._graded[before]
                self._open.pop(before, None)
        if key:
            self._jobs[uid], self._graded[key][uid] = key, None
            if job := self._open.get(key):
                job.unread[uid] = None

    def forget(self, uid: str) -> None:
        self.note(uid, None)
        for job in self._open.values():
            job.record.book.ungraded.remove(uid)
