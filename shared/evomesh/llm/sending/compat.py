"""Changes a refused request into one that may pass, and remembers what an endpoint refuses."""

import logging
from collections import deque
from dataclasses import replace

from evomesh.config.endpoint import Endpoint
from evomesh.llm.error_kinds import ApiError, Cause
from evomesh.llm.reply import estimate_tokens
from evomesh.llm.request import ChatRequest
from evomesh.llm.truncation import shortened

log = logging.getLogger(__name__)

_SCHEMA = "response_format"
_WORDS_FOR = {
    "max_tokens": r"max_completion_tokens|(unsupported|unknown|unrecognized).{0,40}max_tokens",
    "top_p": r"top_p",  # before temperature, which matters more where a server takes only one
    "temperature": r"temperature",
    "seed": r"\bseed\b",
    "stop": r"\bstop(\b|_sequences)",
    "frequency_penalty": r"penalt",
    "presence_penalty": r"penalt",
    "reasoning_effort": r"reasoning|thinking",
    "verbosity": r"verbosity",
    "parallel_tool_calls": r"parallel",
    "system": r"system (role|message)|'system'",
}
_NO_SCHEMAS = r"(response_format|json_schema).{0,60}(not supported|unsupported|unavailable|must be)"
_ODD_SCHEMA = r"invalid (json )?schema|keyword|feature|\$ref|propert"
_ROOM_FOR_REPLY = r"max_(new_|completion_)?tokens|in the completion|output tokens"
_SMALLEST_LIMIT = 128


class Compatibility:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._refused: frozenset[str] = frozenset()
        self._refused_schemas: deque[int] = deque(maxlen=256)
        self._refused_values: deque[int] = deque(maxlen=256)
        self._took_a_schema = False

    def fit(self, request: ChatRequest) -> ChatRequest:
        odd = {_SCHEMA} if hash(request.schema) in self._refused_schemas else set()
        odd |= {name for name, key in _task_values(request).items() if key in self._refused_values}
        return request.lacking(self._refused | odd)

    def fallback(self, request: ChatRequest, api_error: ApiError) -> ChatRequest | None:
        """Gives a request to fall back on, if any. Each asks for less, so fallbacks end."""
        if api_error.cause is Cause.TOO_LONG:
            return _smaller(request, api_error)
        if api_error.cause is not Cause.BAD_REQUEST:
            return None
        named = [feature for feature, words in _WORDS_FOR.items() if api_error.mentions(words)]
        # A refused call costs nothing, so with no cause named the likely ones are tried.
        likely = [_SCHEMA, "tools"]
        for feature in [*likely, *named] if api_error.about_schema else [*named, *likely]:
            if request.uses(feature, self._endpoint):
                return request.lacking({feature})
        return _smaller(request, api_error)

    def learn(self, first: ChatRequest, taken: ChatRequest, api_errors: list[ApiError]) -> None:
        """Remembers what the endpoint refuses, from what a request that passed had left out."""
        self._took_a_schema |= taken.uses(_SCHEMA, self._endpoint)
        dropped = taken.without - first.without
        if _SCHEMA in dropped:
            blamed = [api_error for api_error in api_errors if api_error.about_schema]
            if blamed or replace(taken, without=first.without) == first:
                self._refused_schemas.append(hash(taken.schema))
            if self._took_a_schema or not any(map(_refuses_every_schema, blamed)):
                dropped -= {_SCHEMA}
        # What one task asks for may be refused for its value, which says nothing of other tasks'.
        values = _task_values(first)
        self._refused_values.extend(values[name] for name in dropped & values.keys())
        dropped -= values.keys()
        for feature in dropped - self._refused - {"max_tokens"}:
            log.warning("Model %r refuses %r, so calls go without.", self._endpoint.name, feature)
        self._refused |= dropped


def _task_values(request: ChatRequest) -> dict[str, int]:
    """Gives a key for each feature that the task asks for, with the value that it asks for."""
    values = dict(request.task_options)
    if request.tools:
        has_results = any(message.call for message in request.messages)
        values["tools"] = (request.tools.model_dump_json(), has_results)
    return {name: hash((name, value)) for name, value in values.items()}


def _refuses_every_schema(api_error: ApiError) -> bool:
    return api_error.mentions(_NO_SCHEMAS) and not api_error.mentions(_ODD_SCHEMA)


def _smaller(request: ChatRequest, api_error: ApiError) -> ChatRequest | None:
    messages = shortened(request.messages)
    limit = request.max_tokens or 0
    # vLLM and OpenAI refuse a limit that leaves no room, though the prompt itself would fit.
    if limit // 2 >= _SMALLEST_LIMIT and api_error.mentions(_ROOM_FOR_REPLY):
        limit_is_larger = limit > estimate_tokens(request.prompt_characters)
        if messages is None or limit_is_larger or not api_error.mentions("context"):
            return replace(request, max_tokens=limit // 2)
    return None if messages is None else replace(request, messages=messages)
