"""The client for code that is not async."""

import atexit
import contextlib
from collections.abc import Awaitable, Callable, Iterator
from functools import partial, wraps
from typing import Concatenate, ParamSpec, Self, TypeVar

from anyio.from_thread import start_blocking_portal

from evomesh.api.tasks import ResultPage
from evomesh.client import Client, find_gateway
from evomesh.config.settings import Settings, load_settings

P = ParamSpec("P")
T = TypeVar("T")


def _blocking(
    method: Callable[Concatenate[Client, P], Awaitable[T]],
) -> Callable[Concatenate["SyncClient", P], T]:
    @wraps(method)
    def call(self: "SyncClient", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._portal.call(partial(method, self._client, *args, **kwargs))

    return call


class SyncClient:
    """Client's methods, run on a loop in a thread. So it works in a notebook and across threads."""

    def __init__(
        self, url: str, token: str, *, tenant: str | None = None, wait_for_room: bool = True
    ) -> None:
        self._client = Client(url, token, tenant=tenant, wait_for_room=wait_for_room)
        self._closing = contextlib.ExitStack()
        self._portal = self._closing.enter_context(start_blocking_portal())
        self._closing.callback(self._portal.call, self._portal.stop, True)  # ends calls in flight
        self._closing.callback(self._portal.call, self._client.close)
        atexit.register(self.close)  # any later, the thread could no longer be joined

    @classmethod
    def from_settings(cls, settings: Settings | None = None) -> Self:
        settings = settings or load_settings()
        return cls(*find_gateway(settings), tenant=settings.tenant)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        atexit.unregister(self.close)
        self._closing.close()

    def follow(self, after: str | None = None) -> Iterator[ResultPage]:
        """Yields each further page of `results` as it comes, and outlasts the pool's outages."""
        pages = self._client.follow(after)
        while True:
            yield self._portal.call(pages.__anext__)

    submit = _blocking(Client.submit)
    result = _blocking(Client.result)
    solve = _blocking(Client.solve)
    final_result = _blocking(Client.final_result)
    retry = _blocking(Client.retry)
    tasks = _blocking(Client.tasks)
    results = _blocking(Client.results)
    feedback = _blocking(Client.feedback)
    undo_feedback = _blocking(Client.undo_feedback)
    details = _blocking(Client.details)
    search = _blocking(Client.search)
    review_queue = _blocking(Client.review_queue)
    jobs = _blocking(Client.jobs)
    named_jobs = _blocking(Client.named_jobs)
    job = _blocking(Client.job)
    job_versions = _blocking(Client.job_versions)
    try_job = _blocking(Client.try_job)
    roll_back_job = _blocking(Client.roll_back_job)
    similar_jobs = _blocking(Client.similar_jobs)
    job_report = _blocking(Client.job_report)
    apply_job = _blocking(Client.apply_job)
    tune = _blocking(Client.tune)
    tuning = _blocking(Client.tuning)
    progress = _blocking(Client.progress)
    trace = _blocking(Client.trace)
    prompts = _blocking(Client.prompts)
    status = _blocking(Client.status)
    backlogs = _blocking(Client.backlogs)
    learning = _blocking(Client.learning)
    agents = _blocking(Client.agents)
    topology = _blocking(Client.topology)
    history = _blocking(Client.history)
    isolate = _blocking(Client.isolate)
    restore = _blocking(Client.restore)
    lessons = _blocking(Client.lessons)
    lesson = _blocking(Client.lesson)
    add_lesson = _blocking(Client.add_lesson)
    delete_lesson = _blocking(Client.delete_lesson)
    export = _blocking(Client.export)
    import_pool = _blocking(Client.import_pool)
    backup = _blocking(Client.backup)
    restore_backup = _blocking(Client.restore_backup)
    check_feedback = _blocking(Client.check_feedback)
    freeze = _blocking(Client.freeze)
    thaw = _blocking(Client.thaw)
    snapshots = _blocking(Client.snapshots)
    snapshot = _blocking(Client.snapshot)
    rollback = _blocking(Client.rollback)
    forget = _blocking(Client.forget)
    delete_snapshot = _blocking(Client.delete_snapshot)
    batches = _blocking(Client.batches)
    rollback_batch = _blocking(Client.rollback_batch)
    learn = _blocking(Client.learn)
    cases = _blocking(Client.cases)
    case = _blocking(Client.case)
    relabel = _blocking(Client.relabel)
    delete_case = _blocking(Client.delete_case)
    rename_labels = _blocking(Client.rename_labels)
    me = _blocking(Client.me)
    create_token = _blocking(Client.create_token)
    tokens = _blocking(Client.tokens)
    revoke_token = _blocking(Client.revoke_token)
