"""Makes single calls to an outside agent with A2A's SDK, as if it were a model."""

import asyncio
import json
import uuid
from urllib.parse import urlsplit

import httpx2
from a2a.client import A2ACardResolver, Client, ClientConfig, ClientFactory
from a2a.helpers import get_data_parts, get_text_parts
from a2a.types import GetTaskRequest, Message, Part, Role, SendMessageRequest, Task, TaskState
from a2a.utils.errors import A2AError
from google.protobuf.json_format import ParseError

from evomesh.config.endpoint import Endpoint
from evomesh.config.proxy import proxy_for
from evomesh.llm import error_messages
from evomesh.llm.credentials import credentials
from evomesh.llm.error_kinds import ApiError, Cause, read_api_error
from evomesh.llm.reply import Reply, estimate_tokens, well_formed
from evomesh.llm.request import ChatRequest
from evomesh.llm.sending.availability import GREETING
from evomesh.llm.sending.transport import CONNECT_SECONDS, cause_of, parsed
from evomesh.task import Tokens

POLL_SECONDS = 0.25
_AT_WORK = (TaskState.TASK_STATE_SUBMITTED, TaskState.TASK_STATE_WORKING)
# The SDK lets the others through from a reply that is not A2A's.
_FAILURES = (A2AError, ParseError, ValueError, TypeError, AttributeError, LookupError)


class AgentConnection:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._client: Client | None = None
        self._http = httpx2.AsyncClient(  # it follows no redirect
            params=urlsplit(endpoint.base_url).query,
            limits=httpx2.Limits(max_connections=None),
            proxy=proxy_for(endpoint.base_url),
            trust_env=False,
            verify=httpx2.create_ssl_context(),
            timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
        )

    async def chat(self, request: ChatRequest) -> Reply | ApiError:
        """Raises ReplyError if the agent says that it has failed. A probe gives it no work."""
        self._http.headers.update(credentials(self._endpoint))
        try:
            if request.messages == GREETING.messages:
                return await self._greet()
            return await self._ask(self._client or await self._connect(), request)
        except _FAILURES as error:
            return _api_error(error)

    async def drops_tools(self) -> bool:
        return True

    async def close(self) -> None:
        await self._http.aclose()

    async def _connect(self) -> Client:
        home = urlsplit(self._endpoint.address)
        card = await A2ACardResolver(self._http, home.geturl()).get_agent_card()
        for one in card.supported_interfaces:  # a key goes only where the user pointed it
            one.url = urlsplit(one.url)._replace(scheme=home.scheme, netloc=home.netloc).geturl()
        bindings = ["JSONRPC", "HTTP+JSON"]
        config = ClientConfig(False, httpx_client=self._http, supported_protocol_bindings=bindings)
        self._client = ClientFactory(config).create(card)
        return self._client

    async def _greet(self) -> Reply | ApiError:
        """Reads its card. That is often public, so the key is tried on a missing task."""
        client = await self._connect()
        try:
            await client.get_task(GetTaskRequest(id=str(uuid.uuid4())))
        except _FAILURES as error:
            if (refusal := _api_error(error)).cause in (Cause.KEY, Cause.FORBIDDEN):
                return refusal
        return Reply("", Tokens())

    async def _ask(self, client: Client, request: ChatRequest) -> Reply:
        text = well_formed(_as_text(request))
        message = Message(
            message_id=str(uuid.uuid4()),
            role=Role.ROLE_USER,
            parts=[Part(text=text)],
            metadata=next((one.about for one in request.messages if one.about), None),
        )
        try:
            [event] = [
                one async for one in client.send_message(SendMessageRequest(message=message))
            ]
        except A2AError as error:
            if error.__cause__:  # the fault is in the transport, and not the agent's own word
                raise
            raise error_messages.gave_up(self._endpoint, "refused the task", str(error)) from None
        if event.HasField("task"):
            reply = await self._result_of(client, event.task)
        else:
            reply = _said(*event.message.parts)
        prompt, completion = estimate_tokens(len(text)), estimate_tokens(len(reply))
        return Reply(reply, Tokens(prompt=prompt, completion=completion, estimated=True))

    async def _result_of(self, client: Client, task: Task) -> str:
        while task.status.state in _AT_WORK:
            await asyncio.sleep(POLL_SECONDS)
            task = await client.get_task(GetTaskRequest(id=task.id))
        last_word = _said(*task.status.message.parts)
        if task.status.state != TaskState.TASK_STATE_COMPLETED:
            state = TaskState.Name(task.status.state).removeprefix("TASK_STATE_").lower()
            raise error_messages.gave_up(self._endpoint, f"left the task as '{state}'", last_word)
        return _said(*(part for one in task.artifacts for part in one.parts)) or last_word


def _as_text(request: ChatRequest) -> str:
    """Writes a chat as the one text that any agent reads. Several turns name their speakers."""
    turns = request.turns(features=())
    if len(turns) == 1:
        return str(turns[0]["content"])
    return "\n\n".join(f"{turn['role'].capitalize()}: {turn['content']}" for turn in turns)


def _said(*parts: Part) -> str:
    data = (json.dumps(one, ensure_ascii=False) for one in get_data_parts(parts))
    return "\n".join([*get_text_parts(parts), *data]).strip()


def _api_error(error: Exception) -> ApiError:
    """Reads the SDK's error by its cause, since its own words quote the address with any secret."""
    match error.__cause__:
        case httpx2.HTTPStatusError(response=response):
            return read_api_error(response.status_code, response.headers, parsed(response))
        case httpx2.RequestError() as cause:
            return ApiError(None, cause_of(cause))
    return ApiError(200)
