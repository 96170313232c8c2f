"""Makes single calls to one endpoint with the `openai` package, and reads the replies leniently."""

import json
from collections.abc import Awaitable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from urllib.parse import parse_qsl, urlsplit

import httpx2
import openai
from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from evomesh.config.endpoint import Endpoint
from evomesh.config.proxy import proxy_for
from evomesh.llm.credentials import credentials
from evomesh.llm.error_kinds import ApiError, read_api_error
from evomesh.llm.reply import Reply, read_reply
from evomesh.llm.request import ChatRequest
from evomesh.llm.types import EndpointError

CONNECT_SECONDS = 4
_JSON = "application/json"
_USUAL_HEADERS = {"accept": _JSON, "content-type": _JSON, "user-agent": "evomesh"}


class _Embedding(BaseModel):
    index: int = 0
    embedding: list[FiniteFloat] = Field(min_length=1)


class _Embeddings(BaseModel):
    data: list[_Embedding]


class Connection:
    """One endpoint's HTTP client.

    It uses the package's `get` and `post`, since its typed calls refuse much that servers really
    send, and take more CPU.
    """

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._root = endpoint.address.rstrip("/")
        self._opened = False
        self._drops_tools: bool | None = None  # None until the server has said

    async def chat(self, request: ChatRequest) -> Reply | ApiError:
        response = await self._post("chat/completions", request.body(self._endpoint))
        if isinstance(response, ApiError):
            return response
        body = parsed(response)
        return read_reply(body, request) or read_api_error(200, response.headers, body)

    async def embeddings(self, texts: Sequence[str]) -> list[list[float]] | ApiError:
        """Embeds the texts. An error that one short word gets too is reported as an outage."""
        rows = await self._embeddings(texts)
        if isinstance(rows, ApiError) and rows.blames_prompt and not rows.is_plainly_the_prompt:
            if isinstance(await self._embeddings(["Hi"]), ApiError):
                return replace(rows, refuses_everything=True)
            return await self._embeddings(texts)  # an outage may have ended in between
        return rows

    async def models(self, *, anonymous: bool = False) -> list[str] | ApiError:
        options = openai.RequestOptions(headers=self._headers(anonymous=anonymous))
        response = await _response_to(
            self._openai.get("models", cast_to=httpx2.Response, options=options)
        )
        if isinstance(response, ApiError):
            return response
        match parsed(response):
            case {"data": list(models)}:
                ids = (model.get("id") for model in models if isinstance(model, dict))
                return [name for name in ids if isinstance(name, str)]
        return []

    async def drops_tools(self) -> bool:
        """Asks whether this is llama.cpp with a chat template that has no place for tools or calls.

        Other servers refuse tools that they cannot take, but it leaves them out without a word.
        A model that is not shown its own call makes it again and again.
        """
        if self._drops_tools is None:
            url = self._root.removesuffix("/v1") + "/props"
            options = openai.RequestOptions(headers=self._headers(), timeout=CONNECT_SECONDS)
            try:
                match parsed(await self._openai.get(url, cast_to=httpx2.Response, options=options)):
                    case {
                        "chat_template_caps": {"supports_tools": False}
                        | {"supports_tool_calls": False}
                    }:
                        self._drops_tools = True
                    case _:
                        self._drops_tools = False
            except openai.APIStatusError as error:
                self._drops_tools = None if error.status_code == 503 else False  # it is loading
            except openai.APIConnectionError:
                pass  # the call itself will say why
        return bool(self._drops_tools)

    async def close(self) -> None:
        if self._opened:
            await self._openai.close()

    async def _embeddings(self, texts: Sequence[str]) -> list[list[float]] | ApiError:
        body = {"model": self._endpoint.model, "input": list(texts), **self._endpoint.extra_body}
        response = await self._post("embeddings", body)
        if isinstance(response, ApiError):
            return response
        try:
            rows = _Embeddings.model_validate(parsed(response)).data
        except ValidationError:
            rows = []
        if len(rows) != len(texts):
            return ApiError(200, "the reply does not hold one embedding for each text")
        return [row.embedding for row in sorted(rows, key=lambda row: row.index)]

    async def _post(self, path: str, body: Mapping[str, object]) -> httpx2.Response | ApiError:
        # A lone surrogate has no UTF-8 form, and servers refuse its escape.
        content = json.dumps(body, ensure_ascii=False).encode(errors="replace")
        url = f"{self._root}/{path}"  # the package would parse a relative one three times
        options = openai.RequestOptions(headers=self._headers())
        return await _response_to(
            self._openai.post(url, cast_to=httpx2.Response, content=content, options=options)
        )

    def _headers(self, *, anonymous: bool = False) -> dict[str, str | openai.Omit]:
        return {**self._fixed_headers, **({} if anonymous else credentials(self._endpoint))}

    @cached_property
    def _fixed_headers(self) -> dict[str, str | openai.Omit]:
        """Leaves out the package's own headers, which hold any OPENAI_* variables."""
        dropped = ("authorization", *map(str.lower, self._openai.default_headers))
        return {**dict.fromkeys(dropped, openai.omit), **_USUAL_HEADERS}

    @cached_property
    def _openai(self) -> openai.AsyncOpenAI:
        proxy = proxy_for(self._endpoint.base_url)
        if proxy and not proxy.lower().startswith(("http://", "https://")):
            raise EndpointError(
                f"The proxy for {self._endpoint.address} is not an HTTP proxy: correct HTTP_PROXY, "
                "HTTPS_PROXY or ALL_PROXY, or add that host to NO_PROXY."
            )
        is_plain = self._endpoint.base_url.startswith("http://") and not proxy
        http = openai.DefaultAioHttpClient(
            follow_redirects=False,  # a key goes only where the user pointed it
            limits=httpx2.Limits(max_connections=0),  # to aiohttp, no limit
            proxy=proxy,
            trust_env=False,
            # Certificates are slow to load. They are loaded apart, so that SSL_CERT_FILE counts.
            verify=False if is_plain else httpx2.create_ssl_context(),
        )
        self._opened = True
        query = urlsplit(self._endpoint.base_url).query
        return openai.AsyncOpenAI(
            api_key="sent with each call",
            base_url=self._endpoint.address,
            default_query=dict(parse_qsl(query, keep_blank_values=True)),
            max_retries=0,
            timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
            http_client=http,
        )


async def _response_to(call: Awaitable[httpx2.Response]) -> httpx2.Response | ApiError:
    try:
        return await call
    except openai.APIStatusError as error:
        return read_api_error(error.status_code, error.response.headers, parsed(error.response))
    except openai.APIConnectionError as error:
        return ApiError(None, cause_of(error.__cause__))


def parsed(response: httpx2.Response) -> object:
    # Not pydantic's parser, which refuses a whole reply for one broken character.
    text = response.content.decode("utf-8-sig", "replace")
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return text


def cause_of(error: BaseException | None) -> str:
    """Says why a connection failed.

    It quotes only the system, since other errors' messages may hold the address, with any secret in
    its query.
    """
    if isinstance(error, httpx2.ProxyError):
        return "the proxy gave no connection"
    while error and error.__cause__:
        error = error.__cause__
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return "the connection broke or timed out"
