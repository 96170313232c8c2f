"""Changes a refused request into one that may pass, and remembers what an endpoint refuses."""

import logging
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

from evomesh.config.endpoint import Endpoint
from evomesh.llm.error_kinds import ApiError, Cause
from evomesh.llm.reply import Reply, estimate_tokens
from evomesh.llm.request import ChatRequest
from evomesh.llm.truncation import shortened

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Fallback:
    words: str  # by which a server's error names the feature
    instead: str = "go without it"


_SCHEMA = "response_format"
_BREAKPOINT = "prompt_cache_breakpoint"
# Where an error fits several features, the first goes first.
_FALLBACKS = {
    "max_tokens": _Fallback(
        r"max_completion_tokens|(unsupported|unknown|unrecognized).{0,40}max_tokens",
        "send max_completion_tokens",
    ),
    _BREAKPOINT: _Fallback(r"breakpoint"),
    "prompt_cache_key": _Fallback(r"cache.?key"),
    "unsigned_calls": _Fallback(
        r"missing.{0,20}thought.?signature", "carry a stand-in for a missing thought_signature"
    ),
    "calls_without_reasoning": _Fallback(
        r"reasoning.content.{0,60}(passed back|missing|required)|missing.{0,20}reasoning.content",
        "carry a blank for a missing reasoning_content",
    ),
    "thoughts": _Fallback(
        r"reasoning(?!.effort)|extra_content|signature", "leave out the model's earlier reasoning"
    ),
    "top_p": _Fallback(r"top_p"),  # temperature matters more, where a server takes only one
    "temperature": _Fallback(r"temperature"),
    "seed": _Fallback(r"\bseed\b"),
    "stop": _Fallback(r"\bstop(\b|_sequences)", "are cut at the stop sequence afterwards"),
    "frequency_penalty": _Fallback(r"(?<!presence.)penalt"),
    "presence_penalty": _Fallback(r"(?<!frequency.)penalt"),
    "reasoning_effort": _Fallback(r"reasoning|thinking"),
    "reasoning_with_tools": _Fallback(
        r"tool.*reasoning.effort|reasoning.effort.*tool", "set reasoning_effort to 'none'"
    ),
    "verbosity": _Fallback(r"verbosity"),
    "parallel_tool_calls": _Fallback(r"parallel"),
    "system": _Fallback(r"system (role|message)|'system'", "put it into the user's turn"),
    "name": _Fallback(r"messages.{0,30}\bname\b|['\"`]name\b", "put it into the message's text"),
    _SCHEMA: _Fallback(r"response_format|schema|grammar", "give the schema in the prompt"),
    "json_object": _Fallback(r"response_format|json", "ask for JSON in the prompt"),
    "tools": _Fallback(r"tool|function", "describe the tools in the prompt"),
}
_SHAPING = (_SCHEMA, "json_object", "tools")
# A refused call costs nothing, so with no cause named these are tried, the least loss first.
_LIKELY = (_BREAKPOINT, "prompt_cache_key", "name", "thoughts", *_SHAPING)
_NO_SCHEMAS = r"(response_format|json_schema).{0,60}(not supported|unsupported|unavailable|must be)"
_ODD_SCHEMA = r"invalid (json )?schema|keyword|feature|\$ref|propert"
_ROOM_FOR_REPLY = r"max_(new_|completion_)?tokens|in the completion|output tokens"
_SMALLEST_LIMIT = 128


Refusal = tuple[ChatRequest, ApiError]


@dataclass(frozen=True)
class _Refused:
    """A feature, and where it was refused: with which value, and beside which other features."""

    feature: str
    value: int | None  # its hash. None: any value
    beside: frozenset[object]

    def applies(self, features: Mapping[str, object]) -> bool:
        return (
            self.feature in features
            and self.value in (None, hash(features[self.feature]))
            and self.beside <= _beside(self.feature, features)
        )


class Compatibility:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._refused = defaultdict[str, deque[_Refused]](lambda: deque(maxlen=256))
        self._logged: set[str] = set()
        self._took_a_schema = False
        # Only a server that bills for writing to its cache needs to be told where to stop.
        self._writes_cache = bool(endpoint.price and endpoint.price.cache_write)

    def fit(self, request: ChatRequest) -> ChatRequest:
        features = request.features(self._endpoint)
        refused = {f for f in features if any(one.applies(features) for one in self._refused[f])}
        return request.lacking(refused if self._writes_cache else refused | {_BREAKPOINT})

    def fallback(self, request: ChatRequest, api_error: ApiError) -> ChatRequest | None:
        """Gives a request to fall back on, if any. Each asks for less, so fallbacks end."""
        if feature := self._suspect(request, api_error):
            return self.fit(request.lacking({feature}))
        may_help = api_error.cause in (Cause.TOO_LONG, Cause.BAD_REQUEST)
        return _smaller(request, api_error) if may_help else None

    def do_without(self, request: ChatRequest, feature: str) -> ChatRequest:
        """Leaves out a feature that the server is known not to honour."""
        self._log_once(repr(feature), _FALLBACKS[feature].instead)
        return request.lacking({feature})

    def learn(self, refusals: Sequence[Refusal], taken: ChatRequest, reply: Reply) -> None:
        """Remembers what the endpoint refuses, from the refusals before a request that passed."""
        self._took_a_schema = self._took_a_schema or _SCHEMA in taken.features(self._endpoint)
        self._writes_cache |= reply.tokens.cache_write > 0
        next_errors = (api_error for _, api_error in refusals[1:])
        for (request, api_error), next_error in zip_longest(refusals, next_errors):
            feature = self._suspect(request, api_error)
            if feature is None:
                self._log_once("the size of a request", "have less memory or a lower max_tokens")
            elif next_error is None or (next_error != api_error and _names(api_error, feature)):
                self._remember(feature, request, api_error)  # leaving it out is what helped

    def _suspect(self, request: ChatRequest, api_error: ApiError) -> str | None:
        if api_error.cause is not Cause.BAD_REQUEST:
            return None
        features = request.features(self._endpoint)
        named = (feature for feature in _FALLBACKS if _names(api_error, feature))
        first = _SHAPING if api_error.about_schema else ()
        return next((one for one in (*first, *named, *_LIKELY) if one in features), None)

    def _remember(self, feature: str, request: ChatRequest, api_error: ApiError) -> None:
        features = request.features(self._endpoint)
        is_first_schema = feature == _SCHEMA and not self._took_a_schema
        in_any_form = is_first_schema and _refuses_every_schema(api_error)
        value = None if in_any_form else hash(features[feature])
        refused = _Refused(feature, value, _beside(feature, features))
        if refused not in self._refused[feature]:
            self._refused[feature].append(refused)
        self._log_once(repr(feature), _FALLBACKS[feature].instead)

    def _log_once(self, what: str, instead: str) -> None:
        # The server's words stay out of the log, since they may quote a prompt or the key.
        if what not in self._logged:
            self._logged.add(what)
            name = self._endpoint.name
            log.warning("Model %r refused %s, so calls like that one %s.", name, what, instead)


def _names(api_error: ApiError, feature: str) -> bool:
    return api_error.mentions(_FALLBACKS[feature].words)


def _beside(feature: str, features: Mapping[str, object]) -> frozenset[object]:
    """Gives those of the other features that servers are known to refuse a feature beside."""
    others = {name: value for name, value in features.items() if name != feature}
    effort = {others["reasoning_effort"]} if "reasoning_effort" in others else set()
    return frozenset(others.keys() & {"tools", "temperature"} | effort)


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
