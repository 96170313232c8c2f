"""Calls the user's own graders. Whatever one does, the outcome is a grade or a UserError."""

import asyncio
import json
import os

import httpx2
from pydantic import Field, JsonValue
from pydantic_core import from_json

from evomesh.answers.spec.grade import Grade
from evomesh.answers.spec.key import AnswerKey
from evomesh.config.custom_graders import Webhook, installed_graders
from evomesh.config.settings import Settings
from evomesh.data import Data
from evomesh.errors import UserError
from evomesh.hosting.workers import WorkerDied, worker_pool
from evomesh.messages.check import CheckRequest, CheckResult
from evomesh.messages.work import PASSING_REWARD, TaskSpec
from evomesh.text import sha256_hex
from evomesh_grader.graders import custom_worker

WORKERS = 2
MAX_REPLY_BYTES = 64 * 1024


class GraderReply(Data):
    reward: float = Field(ge=0, le=1)
    detail: str | None = None
    value: JsonValue = None  # a check's: answers with the same one agree


class CustomGraders:
    def __init__(self, settings: Settings) -> None:
        self._webhooks = settings.graders
        self._seconds = settings.grader_seconds
        self._http: httpx2.AsyncClient | None = None

    async def grade(self, answer: str, key: AnswerKey, spec: TaskSpec) -> Grade:
        case = spec.model_dump(mode="json", include={"id", "prompt", "instruction", "niche"})
        case |= {"answer": answer, "references": list(key.references)}
        reply = await self._ask(key.grader, case)
        return Grade(reward=reply.reward, detail=reply.detail or "")

    async def check(self, request: CheckRequest) -> CheckResult:
        case: dict[str, JsonValue] = {**request.model_dump(exclude={"check"}), "references": []}
        try:
            reply = await self._ask(request.check, case)
        except UserError as error:
            return CheckResult(detail=str(error))
        value = None if reply.value is None else sha256_hex(json.dumps(reply.value, sort_keys=True))
        passed = reply.reward >= PASSING_REWARD
        return CheckResult(passed=passed, detail="" if passed else reply.detail or "", value=value)

    async def _ask(self, name: str, case: dict[str, JsonValue]) -> GraderReply:
        try:
            if webhook := self._webhooks.get(name):
                return _read(await self._post(webhook, case))
            return _read(await self._call(name, case))
        except TimeoutError:
            cause = f"took more than {self._seconds:g} s"
        except UserError as error:
            cause = str(error)
        raise UserError(f"The grader {name!r} gave no grade: it {cause}.")

    async def close(self) -> None:
        if self._http:
            await self._http.aclose()

    async def _post(self, webhook: Webhook, case: dict[str, JsonValue]) -> bytes:
        """Calls a webhook. No error repeats the address or the reply, which may hold a secret."""
        self._http = self._http or httpx2.AsyncClient(timeout=None, trust_env=False)
        request = self._http.stream(
            "POST", str(webhook.url), json=case, headers=_auth_header(webhook)
        )
        try:
            async with asyncio.timeout(self._seconds), request as response:
                if not response.is_success:
                    raise UserError(f"answered with the status {response.status_code}")
                body = b""
                async for chunk in response.aiter_bytes():
                    if len(body := body + chunk) > MAX_REPLY_BYTES:
                        raise UserError(f"sent more than {MAX_REPLY_BYTES // 1024} KiB")
                return body
        except httpx2.RequestError as error:
            raise UserError(f"does not answer ({type(error).__name__})") from error

    async def _call(self, name: str, case: dict[str, JsonValue]) -> bytes:
        if name not in installed_graders():
            raise UserError("is not installed where the grader service runs")
        workers = worker_pool(f"grader {name}", WORKERS)  # its own, so that it holds up no other
        target = installed_graders()[name].value
        try:
            return await workers.call(custom_worker.call, target, case, seconds=self._seconds)
        except WorkerDied as error:
            raise UserError(f"ended its process with the status {error.status}") from error


def _auth_header(webhook: Webhook) -> dict[str, str]:
    if webhook.api_key_env is None:
        return {}
    key = os.environ.get(webhook.api_key_env, "").strip()
    if not (key and key.isascii() and key.isprintable()):
        raise UserError("needs a key, but the variable that api_key_env names holds none")
    return {"Authorization": f"Bearer {key}"}


def _read(body: bytes) -> GraderReply:
    try:
        value = from_json(body, allow_inf_nan=False)
        reply = GraderReply.model_validate(value if isinstance(value, dict) else {"reward": value})
    except ValueError as error:
        raise UserError('must give a number from 0 to 1, or {"reward": that number}') from error
    return reply.replace(detail=(reply.detail or "")[:1000])
