"""A typed client of the gateway's HTTP API."""

import asyncio
import copy
import json
from collections.abc import AsyncGenerator, Callable, Iterable, Sequence
from functools import cache
from typing import Any, Self, TypeVar
from urllib.parse import quote, urlencode

import httpx2
from pydantic import JsonValue, TypeAdapter

from evomesh.api.agents import AgentView, FaultKind
from evomesh.api.cases import (
    Batch,
    CaseFilter,
    CasePage,
    CaseView,
    LabelChange,
    Loaded,
    NewCases,
    Renamed,
)
from evomesh.api.control import BatchRollback, Forgotten, Freeze, Rollback, Snapshot
from evomesh.api.graph import Decision, InjectedFault, Probe, ProbeResult, Topology, TopologyView
from evomesh.api.lessons import LessonView, NewTuning, Tuning
from evomesh.api.reports import JobReport, Period
from evomesh.api.review import (
    JobFigures,
    QueueFilter,
    ReviewQueue,
    TaskDetails,
    TaskFilter,
    TaskPage,
)
from evomesh.api.status import Learning, PoolStatus, Progress
from evomesh.api.tasks import PromptView, ResultPage, TraceEntry
from evomesh.api.tokens import Caller, IssuedToken, NewToken, RestoredTokens, TokenView
from evomesh.api.versions import TRIAL_CASES, TRIAL_SECONDS, JobTrial, SimilarJob, TrialRequest
from evomesh.config.paths import TOKEN
from evomesh.config.settings import Settings, load_settings
from evomesh.data import Data
from evomesh.errors import HTTP_STATUSES, NotFound, QueueFull, Unavailable, Unconfirmed, UserError
from evomesh.identities import GATEWAY
from evomesh.job import Job, JobDefinition, JobVersion
from evomesh.task import MAX_TASK_BYTES, Feedback, Result, Status, Task

T = TypeVar("T")
POLL_SECONDS = 30
SUBMIT_SECONDS = 90  # the gateway gives up first, since only it can tell what became of the task
_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)
_REFUSALS = {status: refusal for refusal, status in HTTP_STATUSES.items()}


class Client:
    """A connection to a pool's gateway.

    A refusal raises UserError. Unavailable means that the same call may succeed later.
    """

    def __init__(
        self, url: str, token: str, *, tenant: str | None = None, wait_for_room: bool = True
    ) -> None:
        """Sets up the client. `tenant` is whom an admin acts for. Any other token has its own.

        `wait_for_room`: while the pool's queue is full, wait and do not raise QueueFull.
        """
        self.url = url
        self.tenant = tenant
        self._wait_for_room = wait_for_room
        self._http = httpx2.AsyncClient(
            base_url=url,
            headers={"Authorization": f"Bearer {token.strip()}"},
            timeout=2 * POLL_SECONDS,
            limits=httpx2.Limits(max_connections=None),
            trust_env=False,  # the token must not go to a proxy that the environment names
            verify=not url.startswith("http://"),  # certificates are slow to load, and unused there
        )

    @classmethod
    def from_settings(cls, settings: Settings | None = None) -> Self:
        settings = settings or load_settings()
        return cls(*find_gateway(settings), tenant=settings.tenant)

    def for_tenant(self, tenant: str | None) -> Self:
        """Gives a client for that tenant, if one is named. It shares this one's connections."""
        other = copy.copy(self)
        other.tenant = self.tenant if tenant is None else tenant
        return other

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._http.aclose()

    async def submit(
        self, task: Task, *, wait: float = 0, unhurried: bool = False, wait_for_model: bool = True
    ) -> Result:
        """Submits the task, and once it is on disk waits up to `wait` seconds for its result.

        `unhurried`: no budget limits its learning.

        Without `wait_for_model`, the task fails if every model is down.
        """
        path = f"/v1/tasks?wait={wait}&unhurried={unhurried}&wait_for_model={wait_for_model}"
        body = task.model_dump_json(exclude_defaults=True)
        try:
            return await self._ask(Result, "POST", path, body, wait + SUBMIT_SECONDS)
        except Unconfirmed as doubt:
            raise doubt.of_task(task.id) from doubt

    async def result(self, task_id: str, wait: float = 0) -> Result:
        path = f"/v1/tasks/{_segment(task_id)}?wait={wait}"
        return await self._ask(Result, "GET", path, wait=wait)

    async def solve(self, task: Task, *, unhurried: bool = False) -> Result:
        """Submits the task and waits for its final result."""
        return await self.for_tenant(task.tenant)._final(
            await self.submit(task, wait=POLL_SECONDS, unhurried=unhurried)
        )

    async def final_result(self, task_id: str) -> Result:
        """Waits for as long as the task takes."""
        return await self._final(await self.result(task_id, POLL_SECONDS))

    async def retry(self, task_id: str) -> Result:
        """Queues a failed task again. Any other raises Conflict."""
        path = f"/v1/tasks/{_segment(task_id)}/retry"
        return await self._ask(Result, "POST", path)

    async def tasks(
        self,
        status: Status | None = None,
        limit: int = 100,
        *,
        prefix: str = "",
        job: str | None = None,
    ) -> list[Result]:
        """Lists the latest tasks, newest first."""
        filters = {"limit": limit, "prefix": prefix, "status": status, "job": job}
        query = urlencode({name: value for name, value in filters.items() if value is not None})
        return await self._ask(list[Result], "GET", f"/v1/tasks?{query}")

    async def results(self, after: str | None = None, wait: float = 0) -> ResultPage:
        """Gives the results that have ended or changed since a page's `next`, oldest first."""
        path = f"/v1/results?{urlencode({'after': after or '', 'wait': wait})}"
        return await self._ask(ResultPage, "GET", path, wait=wait)

    async def follow(self, after: str | None = None) -> AsyncGenerator[ResultPage, None]:
        """Yields each further page of `results` as it comes, and outlasts the pool's outages."""
        while True:
            try:
                page = await self.results(after, POLL_SECONDS)
            except Unavailable:
                await asyncio.sleep(1)
                continue
            if page.results:
                after = page.next
                yield page

    async def feedback(self, task_id: str, feedback: Feedback) -> None:
        path = f"/v1/tasks/{_segment(task_id)}/feedback"
        await self._call("POST", path, feedback.model_dump_json(exclude_defaults=True))

    async def undo_feedback(self, task_id: str, number: int) -> TaskDetails:
        """Takes back the piece of feedback that has this number in the task's `details`."""
        path = f"/v1/tasks/{_segment(task_id)}/feedback/{number:d}"
        return await self._ask(TaskDetails, "DELETE", path)

    async def details(self, task_id: str) -> TaskDetails:
        return await self._ask(TaskDetails, "GET", f"/v1/tasks/{_segment(task_id)}/details")

    async def search(self, wanted: TaskFilter | None = None) -> TaskPage:
        return await self._ask(TaskPage, "GET", f"/v1/search?{_query(wanted)}")

    async def review_queue(self, wanted: QueueFilter | None = None) -> ReviewQueue:
        return await self._ask(ReviewQueue, "GET", f"/v1/review?{_query(wanted)}")

    async def jobs(self) -> list[JobFigures]:
        """Gives the figures of the busiest jobs, named or not."""
        return await self._ask(list[JobFigures], "GET", "/v1/jobs")

    async def named_jobs(self) -> list[Job]:
        return await self._ask(list[Job], "GET", "/v1/definitions")

    async def job(self, name: str) -> Job:
        return await self._ask(Job, "GET", f"/v1/jobs/{_segment(name)}")

    async def job_report(self, name: str, period: Period | None = None) -> JobReport:
        path = f"/v1/jobs/{_segment(name)}/report?{_query(period)}"
        return await self._ask(JobReport, "GET", path)

    async def apply_job(self, name: str, definition: JobDefinition, inherit: str = "") -> Job:
        """Makes the job, or a new version of it if the definition has changed.

        A new job can `inherit` from one without a name, by that one's digest.
        """
        body = definition.model_dump_json(include=set(JobDefinition.model_fields))
        path = f"/v1/jobs/{_segment(name)}" + (f"?inherit={_segment(inherit)}" if inherit else "")
        return await self._ask(Job, "PUT", path, body, wait=600)

    async def job_versions(self, name: str) -> list[JobVersion]:
        return await self._ask(list[JobVersion], "GET", f"/v1/jobs/{_segment(name)}/versions")

    async def try_job(
        self,
        name: str,
        definition: JobDefinition | None = None,
        model: str | None = None,
        cases: int = TRIAL_CASES,
    ) -> JobTrial:
        """Asks the job's graded cases as it is, and with this definition or model."""
        body = TrialRequest(definition=definition, model=model, cases=cases).model_dump_json()
        path = f"/v1/jobs/{_segment(name)}/try"
        return await self._ask(JobTrial, "POST", path, body, TRIAL_SECONDS)

    async def roll_back_job(self, name: str, version: int | None = None) -> Job:
        """Applies an earlier version again: by default, the one before the latest."""
        body = json.dumps({"version": version})
        return await self._ask(Job, "POST", f"/v1/jobs/{_segment(name)}/rollback", body, wait=600)

    async def tune(self, name: str, tokens: int) -> Tuning:
        """Dreams on the job's examples for at most about this many tokens, and waits for that."""
        path, body = f"/v1/jobs/{_segment(name)}/tune", NewTuning(tokens=tokens).model_dump_json()
        return await self._ask(Tuning, "POST", path, body, wait=7 * 86_400)

    async def tuning(self, name: str) -> Tuning:
        """Tells how far a running `tune` has come, or raises NotFound."""
        return await self._ask(Tuning, "GET", f"/v1/jobs/{_segment(name)}/tune")

    async def similar_jobs(self, definition: JobDefinition) -> list[SimilarJob]:
        """Lists the jobs that nearly match a definition, and have more cases than it."""
        body = definition.model_dump_json(include=set(JobDefinition.model_fields))
        return await self._ask(list[SimilarJob], "POST", "/v1/definitions/similar", body)

    async def progress(self, job: str | None = None) -> Progress:
        path = f"/v1/progress?{urlencode({'job': job} if job else {})}"
        return await self._ask(Progress, "GET", path)

    async def trace(self, task_id: str) -> list[TraceEntry]:
        return await self._ask(list[TraceEntry], "GET", f"/v1/tasks/{_segment(task_id)}/trace")

    async def prompts(
        self, ids: Sequence[str], characters: int = MAX_TASK_BYTES
    ) -> dict[str, PromptView]:
        """Gives what up to 100 tasks asked. An unknown id is left out."""
        query = urlencode({"task": ids, "characters": characters}, doseq=True)
        return await self._ask(dict[str, PromptView], "GET", f"/v1/prompts?{query}") if ids else {}

    async def status(self) -> PoolStatus:
        return await self._ask(PoolStatus, "GET", "/v1/status")

    async def backlogs(self) -> dict[str, dict[str, int]]:
        """Counts the messages that wait or are being handled, by service and queue."""
        return await self._ask(dict[str, dict[str, int]], "GET", "/v1/backlog")

    async def stream(self, path: str) -> AsyncGenerator[str, None]:
        """Yields each event's JSON from a path such as /v1/events, and "" for a sign of life."""
        try:
            async with self._http.stream("GET", self._of_tenant(path)) as response:
                if not response.is_success:
                    await response.aread()
                    raise self._refusal(response)
                async for line in response.aiter_lines():
                    yield line.removeprefix("data: ") if line.startswith("data: ") else ""
        except httpx2.TransportError as error:
            raise Unavailable(f"The gateway at {self.url} does not answer.") from error

    async def learning(self, wait: float = 0, *, cases_only: bool = False) -> Learning:
        path = f"/v1/learning?wait={wait}&cases_only={cases_only}"
        return await self._ask(Learning, "GET", path, wait=wait)

    async def agents(self) -> list[AgentView]:
        return await self._ask(list[AgentView], "GET", "/v1/agents")

    async def topology(self) -> TopologyView:
        return await self._ask(TopologyView, "GET", "/v1/topology")

    async def history(self, agent: str | None = None, *, routine: bool = False) -> list[Decision]:
        query = urlencode({"routine": routine} | ({"agent": agent} if agent else {}))
        return await self._ask(list[Decision], "GET", f"/v1/topology/history?{query}")

    async def set_drill_fault(self, agent: str, fault: FaultKind | None) -> None:
        body = InjectedFault(fault=fault, seconds=900).model_dump_json()
        await self._call("POST", f"/v1/agents/{_segment(agent)}/drill/fault", body)

    async def drill_task(self, agent: str) -> Result:
        path = f"/v1/agents/{_segment(agent)}/drill/task"
        return await self._final(await self._ask(Result, "POST", path))

    async def probe(self, agent: str, receiver: str) -> bool:
        """Tells whether the broker refuses the agent's publish to the receiver."""
        body = Probe(receiver=receiver).model_dump_json()
        path = f"/v1/agents/{_segment(agent)}/drill/probe"
        return (await self._ask(ProbeResult, "POST", path, body)).refused

    async def isolate(self, agent: str, *, now: bool = False) -> Topology:
        path = f"/v1/agents/{_segment(agent)}/isolate?now={now}"
        return await self._ask(Topology, "POST", path)

    async def restore(self, agent: str) -> Topology:
        path = f"/v1/agents/{_segment(agent)}/restore"
        return await self._ask(Topology, "POST", path)

    async def lessons(
        self,
        search: str = "",
        agent: str | None = None,
        niche: str | None = None,
        *,
        experiences: bool = False,
        rejected: bool = False,
        job: str | None = None,
    ) -> list[LessonView]:
        filters = {"search": search, "agent": agent, "niche": niche, "experiences": experiences}
        filters |= {"rejected": rejected, "job": job}
        query = urlencode({name: value for name, value in filters.items() if value})
        return await self._ask(list[LessonView], "GET", f"/v1/lessons?{query}")

    async def lesson(self, lesson_id: str) -> LessonView:
        return await self._ask(LessonView, "GET", f"/v1/lessons/{_segment(lesson_id)}")

    async def add_lesson(self, text: str, niche: str | None = None) -> LessonView:
        body = json.dumps({"text": text, "niche": niche})
        return await self._ask(LessonView, "POST", "/v1/lessons", body, wait=120)

    async def delete_lesson(self, lesson_id: str) -> list[str]:
        """Deletes a lesson, and gives the ids of all that went with it."""
        return await self._ask(list[str], "DELETE", f"/v1/lessons/{_segment(lesson_id)}")

    async def export(self) -> bytes:
        return await self._call("GET", "/v1/export", wait=120)

    async def import_pool(self, export: bytes) -> list[AgentView]:
        return await self._ask(list[AgentView], "POST", "/v1/import", export, wait=600)

    async def backup(self) -> bytes:
        return await self._call("GET", "/v1/backup", wait=1200)

    async def restore_backup(self, backup: bytes) -> RestoredTokens:
        return await self._ask(RestoredTokens, "POST", "/v1/backup", backup, wait=1200)

    async def check_feedback(self, task_id: str, feedback: Feedback) -> None:
        """Raises what `feedback` would, and changes nothing."""
        path = f"/v1/tasks/{_segment(task_id)}/feedback?check_only=true"
        await self._call("POST", path, feedback.model_dump_json(exclude_defaults=True))

    async def freeze(self) -> Freeze:
        return await self._ask(Freeze, "POST", "/v1/freeze", wait=30)

    async def thaw(self) -> Freeze:
        return await self._ask(Freeze, "POST", "/v1/thaw", wait=600)

    async def snapshots(self) -> list[Snapshot]:
        """Lists the snapshots, oldest first."""
        return await self._ask(list[Snapshot], "GET", "/v1/snapshots")

    async def snapshot(self, name: str | None = None) -> Snapshot:
        body = json.dumps({"name": name})
        return await self._ask(Snapshot, "POST", "/v1/snapshots", body, wait=600)

    async def rollback(self, name: str) -> Rollback:
        path = f"/v1/snapshots/{_segment(name)}/rollback"
        return await self._ask(Rollback, "POST", path, wait=1200)

    async def delete_snapshot(self, name: str) -> Snapshot:
        return await self._ask(Snapshot, "DELETE", f"/v1/snapshots/{_segment(name)}")

    async def batches(self) -> list[Batch]:
        """Lists the files of feedback and examples, oldest first."""
        return await self._ask(list[Batch], "GET", "/v1/batches")

    async def rollback_batch(self, name: str) -> BatchRollback:
        path = f"/v1/batches/{quote(name, safe='').replace('.', '%2E')}/rollback"
        return await self._ask(BatchRollback, "POST", path, wait=1200)

    async def learn(
        self, examples: Iterable[Task], batch: str | None = None, more: bool = False
    ) -> Loaded:
        """Stores up to 1,000 tasks with their references as graded cases, with no model call.

        `more`: more of the batch follows, so the call does not wait for the classifier's fit.
        """
        new = NewCases.model_construct(cases=tuple(examples), batch=batch, more=more)
        body = new.model_dump_json(exclude_defaults=True)
        return await self._ask(Loaded, "POST", "/v1/cases", body, wait=1200)

    async def cases(self, wanted: CaseFilter | None = None) -> CasePage:
        """Lists the newest cases or, with `suspect`, those whose labels are likeliest wrong."""
        path = f"/v1/cases?{_query(wanted)}"
        return await self._ask(CasePage, "GET", path, wait=1200)  # for a fit

    async def case(self, case_id: str) -> CaseView:
        return await self._ask(CaseView, "GET", f"/v1/cases/{_segment(case_id)}")

    async def relabel(self, case_id: str, reference: JsonValue) -> CaseView:
        path, body = f"/v1/cases/{_segment(case_id)}", json.dumps({"reference": reference})
        return await self._ask(CaseView, "PATCH", path, body, wait=30)

    async def delete_case(self, case_id: str) -> Forgotten:
        """Erases one case, as `forget` does."""
        return await self._ask(Forgotten, "DELETE", f"/v1/cases/{_segment(case_id)}", wait=1200)

    async def rename_labels(self, change: LabelChange) -> Renamed:
        body = change.model_dump_json()
        return await self._ask(Renamed, "POST", "/v1/labels/rename", body, wait=1200)

    async def forget(
        self, ids: Iterable[str] = (), tags: Iterable[str] = (), users: Iterable[str] = ()
    ) -> Forgotten:
        """Erases the tasks with these ids, tags or users. It raises NotFound if there is none.

        If the result is not `done`, the pool goes on with it for as long as `status` says so.
        """
        given = {"ids": ids, "tags": tags, "users": users}
        wanted = {name: [one] if isinstance(one, str) else list(one) for name, one in given.items()}
        return await self._ask(Forgotten, "POST", "/v1/forget", json.dumps(wanted), 1200)

    async def me(self) -> Caller:
        """Tells the token's name and role, and the tenant that this client acts for."""
        return await self._ask(Caller, "GET", "/v1/me")

    async def create_token(self, token: NewToken) -> IssuedToken:
        return await self._ask(IssuedToken, "POST", "/v1/tokens", token.model_dump_json())

    async def tokens(self) -> list[TokenView]:
        return await self._ask(list[TokenView], "GET", "/v1/tokens")

    async def revoke_token(self, name: str) -> TokenView:
        return await self._ask(TokenView, "DELETE", f"/v1/tokens/{_segment(name)}")

    async def _final(self, result: Result) -> Result:
        while not result.final:
            result = await self.result(result.id, POLL_SECONDS)
        return result

    async def _ask(
        self, kind: type[T], method: str, path: str, body: str | bytes = "", wait: float = 0
    ) -> T:
        parsed: T = _adapter(kind).validate_json(await self._call(method, path, body, wait))
        return parsed

    async def _call(self, method: str, path: str, body: str | bytes = "", wait: float = 0) -> bytes:
        response = await self._send(method, path, body, wait)
        while _REFUSALS.get(response.status_code) is QueueFull and self._wait_for_room:
            pause = response.headers.get("Retry-After", "")
            await asyncio.sleep(int(pause) if pause.isdecimal() else 1)
            response = await self._send(method, path, body, wait)
        if response.is_success:
            return response.content
        raise self._refusal(response)

    def _refusal(self, response: httpx2.Response) -> Exception:
        is_json = response.headers.get("Content-Type") == "application/json"
        detail = response.json().get("detail") if is_json else None
        cause = str(detail or f"The gateway at {self.url} answered {response.status_code}.")
        if response.is_server_error and response.status_code not in _REFUSALS:
            return Unavailable(cause)
        return _REFUSALS.get(response.status_code, UserError)(cause)

    async def _send(
        self, method: str, path: str, body: str | bytes, wait: float
    ) -> httpx2.Response:
        try:
            return await self._http.request(
                method,
                self._of_tenant(path),
                content=body,
                headers={"Content-Type": "application/json"},
                timeout=wait + POLL_SECONDS,
            )
        except httpx2.TransportError as error:
            is_unsent = isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout)
            kind = Unavailable if is_unsent else Unconfirmed
            raise kind(f"The gateway at {self.url} does not answer.") from error

    def _of_tenant(self, path: str) -> str:
        if self.tenant is None:
            return path
        return f"{path}{'&' if '?' in path else '?'}{urlencode({'tenant': self.tenant})}"


def find_gateway(settings: Settings | None = None) -> tuple[str, str]:
    """Gives the gateway's address and token: by default, those that `evomesh` would use."""
    settings = settings or load_settings()
    return settings.address("gateway"), settings.folder.secret(GATEWAY, TOKEN)


def _query(wanted: Data | None) -> str:
    return urlencode(wanted.model_dump(mode="json", exclude_defaults=True) if wanted else {}, True)


def _segment(text: str) -> str:
    if not text or "/" in text:
        raise NotFound(f"Nothing has the id {text!r}.")
    return quote(text, safe="").replace(".", "%2E")
