"""Single HTTP requests to one endpoint."""

import json
import ssl
import urllib.request
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import unquote, urlsplit

import aiohttp
import truststore
from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from evomesh.config.endpoint import Endpoint
from evomesh.llm.api_key import read_key
from evomesh.llm.error_kinds import ApiError, read_refusal
from evomesh.llm.reply import Reply, read_reply
from evomesh.llm.request import ChatRequest

_CONNECT_SECONDS = 4
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_JSON = "application/json"


class _Embedding(BaseModel):
    index: int = 0
    embedding: list[FiniteFloat] = Field(min_length=1)


class _Embeddings(BaseModel):
    data: list[_Embedding]


@dataclass(frozen=True)
class _Response:
    headers: Mapping[str, str]
    body: object


class Connection:
    """On aiohttp, where a call costs a fraction of the CPU that the `openai` package takes."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._url = url = urlsplit(endpoint.base_url)
        self._base = endpoint.address.rstrip("/")
        self._query = f"?{url.query}" if url.query else ""
        login = (unquote(url.username or ""), unquote(url.password or ""))
        self._login = aiohttp.encode_basic_auth(*login) if any(login) else None

    async def chat(self, request: ChatRequest) -> Reply | ApiError:
        body = request.body(self._endpoint)
        got = await self._send("chat/completions", read_key(self._endpoint), body)
        if isinstance(got, ApiError):
            return got
        return read_reply(got.body, request) or read_refusal(200, got.headers, got.body)

    async def embeddings(self, texts: Sequence[str]) -> list[list[float]] | ApiError:
        asked = {"model": self._endpoint.model, "input": texts, **self._endpoint.extra_body}
        got = await self._send("embeddings", read_key(self._endpoint), json.dumps(asked).encode())
        if isinstance(got, ApiError):
            return got
        try:
            rows = _Embeddings.model_validate(got.body).data
        except ValidationError:
            rows = []
        if len(rows) != len(texts):
            return ApiError(200, "the reply does not hold one embedding for each text")
        return [row.embedding for row in sorted(rows, key=lambda row: row.index)]

    async def models(self, key: str | None) -> list[str] | ApiError:
        match await self._send("models", key):
            case ApiError() as api_error:
                return api_error
            case _Response(body={"data": list(models)}):
                ids = (model.get("id") for model in models if isinstance(model, dict))
                return [name for name in ids if isinstance(name, str)]
        return []

    async def close(self) -> None:
        await self._session.close()

    async def _send(
        self, path: str, key: str | None, body: bytes | None = None
    ) -> _Response | ApiError:
        authorization = self._login or (key and f"Bearer {key}")
        try:
            async with self._session.request(
                "GET" if body is None else "POST",
                f"{self._base}/{path}{self._query}",
                data=body,
                headers={"Authorization": authorization} if authorization else None,
                allow_redirects=False,  # a key goes only where the user pointed it
            ) as response:
                content = _parsed(await response.read())
        except aiohttp.ClientError as error:
            return ApiError(None, _cause(error))
        if response.status >= 300:
            return read_refusal(response.status, response.headers, content)
        return _Response(response.headers, content)

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        host, secure = self._url.hostname or "", self._url.scheme == "https"
        # A proxy is for the way out; it cannot reach this machine's servers.
        direct = host in _LOOPBACK or urllib.request.proxy_bypass(host)
        proxies = {} if direct else urllib.request.getproxies()
        trust = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if secure else True
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=trust),
            headers={"Accept": _JSON, "Content-Type": _JSON, "User-Agent": "evomesh"},
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS),
            proxy=proxies.get(self._url.scheme) or proxies.get("all"),
        )


def _parsed(content: bytes) -> object:
    # Not pydantic's parser, which refuses a whole reply for one broken character.
    text = content.decode("utf-8-sig", "replace")
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return text


def _cause(error: aiohttp.ClientError) -> str:
    """Some of aiohttp's own messages quote the address, with any secret in its query."""
    match error:
        case aiohttp.ClientConnectorError():
            return str(error.os_error)
        case aiohttp.ClientResponseError():
            return error.message
        case aiohttp.ServerTimeoutError():
            return "the connection timed out"
    return "the connection broke"
