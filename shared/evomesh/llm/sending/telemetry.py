"""One request to a model, as metrics and as a span with the GenAI attributes."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from urllib.parse import urlsplit

from evomesh.config.endpoint import Endpoint
from evomesh.llm.error_kinds import ApiError
from evomesh.llm.reply import Reply
from evomesh.llm.request import ChatRequest
from evomesh.telemetry import metrics, spans

Chat = Callable[[ChatRequest], Awaitable[Reply | ApiError]]


class ObservedChat:
    def __init__(self, endpoint: Endpoint, chat: Chat) -> None:
        self._endpoint = endpoint
        self._chat = chat
        self._seconds = metrics.MODEL_SECONDS.labels(endpoint.name)
        self._prompt = metrics.MODEL_TOKENS.labels(endpoint.name, "prompt")
        self._completion = metrics.MODEL_TOKENS.labels(endpoint.name, "completion")
        url = urlsplit(endpoint.base_url)
        self._attributes: spans.Attributes = {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": "openai",  # the API that is spoken, whoever serves it
            "gen_ai.request.model": endpoint.model,
            "gen_ai.request.temperature": endpoint.temperature,
            "gen_ai.request.seed": endpoint.seed,
            "server.address": url.hostname,
            "server.port": url.port or (443 if url.scheme == "https" else 80),
        }

    async def __call__(self, request: ChatRequest) -> Reply | ApiError:
        attributes = self._attributes | {
            "gen_ai.request.max_tokens": request.max_tokens,
            "gen_ai.output.type": "json" if request.schema else "text",
        }
        for name in request.task_options.keys() & {"temperature", "top_p", "seed"}:
            attributes[f"gen_ai.request.{name}"] = request.task_options[name]
        began = time.monotonic()
        with spans.span(f"chat {self._endpoint.model}", "CLIENT", attributes):
            try:
                outcome = await self._chat(request)
            except (TimeoutError, asyncio.CancelledError):
                self._count("abandoned", began, attributes)
                raise
            if isinstance(outcome, ApiError):
                self._count(outcome.cause.name.lower(), began, attributes)
            else:
                self._count("broken" if outcome.broke_off else "ok", began, attributes)
                self._count_tokens(outcome, attributes)
            return outcome

    def _count(self, outcome: str, began: float, attributes: spans.Attributes) -> None:
        metrics.MODEL_CALLS.labels(self._endpoint.name, outcome).inc()
        self._seconds.observe(time.monotonic() - began)
        attributes["error.type"] = None if outcome == "ok" else outcome

    def _count_tokens(self, reply: Reply, attributes: spans.Attributes) -> None:
        self._prompt.inc(reply.tokens.prompt)
        self._completion.inc(reply.tokens.completion)
        finish = "length" if reply.cut_off else "content_filter" if reply.declined else "stop"
        finish = "error" if reply.broke_off else finish
        attributes["gen_ai.response.finish_reasons"] = (finish,)
        attributes["gen_ai.usage.input_tokens"] = reply.tokens.prompt
        attributes["gen_ai.usage.cache_read.input_tokens"] = reply.tokens.cached or None
        attributes["gen_ai.usage.cache_creation.input_tokens"] = reply.tokens.cache_write or None
        attributes["gen_ai.usage.output_tokens"] = reply.tokens.completion
