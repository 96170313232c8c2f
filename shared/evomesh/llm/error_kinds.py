"""Why an endpoint gave no completion. Servers agree on few codes, so their words count too."""

import math
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from enum import Enum, auto
from functools import cached_property

_TOO_LONG = (
    r"context[ _](length|size|window|limit)|maximum context|max_model_len|maximum model length"
    r"|too (long|large)|too many (input )?tokens|reduce the length|exceed\w* .{0,40}tokens"
    r"|\d tokens|token limit|tokens.{0,30}(less than or equal|must be <=)"
)
_NO_MODEL = (
    r"model_not_found|(invalid|unknown|no such|not a valid) model"
    r"|model\b\S* (\S+ )?(is |was )?(not found|does not exist|not exist)"
    r"|deployment_?not_?found|no endpoints found"
)
_FILTERED = r"content[_ ](filter|policy|management)|invalid_prompt|moderation|flagged"
_CONTEXT = r"context[ _](length|size|window|limit)|context_size|maximum context"
_SPENT = (
    r"insufficient[_ ](quota|balance|credit|funds)|credit balance|exceeded your current quota"
    r"|(out of|any|available) credits|spend(ing)?[_ ](limit|cap)|billing_|budget|monthly"
)
# Gemini speaks of a spent quota for a limit by the minute, too.
_COMES_BACK = r"(retry|try again) (in|after)|per.?(second|minute|hour|day)"
# llama.cpp as it loads, and Ollama with a full queue.
_PASSING = r"loading model|maximum pending requests"
_SCHEMA = r"response_format|schema|grammar|structured output"


class Cause(Enum):
    UNREACHABLE = auto()
    NOT_CHAT = auto()
    MOVED = auto()
    KEY = auto()
    FORBIDDEN = auto()
    QUOTA = auto()
    NO_MODEL = auto()
    NO_ROUTE = auto()
    BUSY = auto()
    BROKEN = auto()
    TOO_LONG = auto()
    CUT_OFF = auto()
    FILTERED = auto()
    BAD_REQUEST = auto()


@dataclass(frozen=True)
class ApiError:
    """A failed request. `message` and `labels` are the server's own words, and may hold the key."""

    status: int | None  # None if no response came
    message: str = ""
    labels: str = ""
    retry_after: float | None = None
    broke_off: bool = False  # a reply came, but not to its end
    refuses_everything: bool = False  # a minimal request failed too

    def mentions(self, pattern: str) -> bool:
        return re.search(pattern, f"{self.labels} {self.message}", re.I) is not None

    @property
    def about_schema(self) -> bool:
        return self.mentions(_SCHEMA)

    @property
    def blames_prompt(self) -> bool:
        return self.cause in (Cause.TOO_LONG, Cause.FILTERED, Cause.BAD_REQUEST)

    @property
    def is_plainly_the_prompt(self) -> bool:
        """Tells whether the error surely lies in the prompt.

        A model that failed to load may speak of its context, too.
        """
        plain = self.mentions(f"{_CONTEXT}|{_FILTERED}") and not self.mentions(r"\bload")
        return self.cause is Cause.CUT_OFF or (self.blames_prompt and plain)

    @property
    def is_in_doubt(self) -> bool:
        """Tells whether only another request can show if the prompt or the endpoint is at fault."""
        either = self.blames_prompt or self.cause in (Cause.BROKEN, Cause.FORBIDDEN)
        return either and not self.is_plainly_the_prompt

    @cached_property
    def cause(self) -> Cause:
        status = self.status
        if status is None:
            return Cause.UNREACHABLE
        if self.broke_off or self.refuses_everything:
            return Cause.BROKEN
        if status < 400:
            return Cause.NOT_CHAT if status < 300 else Cause.MOVED
        if status == 402 or (status in (403, 429) and self.mentions(_SPENT)):
            comes_back = self.retry_after is not None or self.mentions(_COMES_BACK)
            return Cause.BUSY if comes_back else Cause.QUOTA
        if status == 401 or self.mentions("api_key_invalid|(invalid|incorrect|valid).api.key"):
            return Cause.KEY
        if status == 403:
            if self.mentions(_FILTERED):
                return Cause.FILTERED
            return Cause.KEY if self.mentions(r"key\b|token\b|authenticat") else Cause.FORBIDDEN
        if status == 429:
            # A request above the tokens allowed in a minute would be refused for ever.
            return Cause.TOO_LONG if self.mentions("request too large") else Cause.BUSY
        if status >= 500 and self.mentions(_PASSING):
            return Cause.BUSY
        # OpenRouter answers 404, and llama.cpp 500, when a model takes no tools.
        if self.mentions(r"support tool|tools param"):
            return Cause.BAD_REQUEST
        if self.mentions(_NO_MODEL) or (status == 404 and self.mentions(r"\bmodel\b")):
            return Cause.NO_MODEL
        if status in (404, 405, 501):
            return Cause.NO_ROUTE
        if self.mentions("output limit was reached"):
            return Cause.CUT_OFF
        if status == 413 or (status <= 500 and self.mentions(_TOO_LONG) and not self.about_schema):
            return Cause.TOO_LONG
        if self.mentions(_FILTERED):
            return Cause.FILTERED
        # llama.cpp and Ollama answer 500 to a schema or a role that they cannot take.
        if status == 500 and (self.about_schema or self.mentions("system role")):
            return Cause.BAD_REQUEST
        if status >= 500 or status in (408, 409):
            return Cause.BROKEN if self.retry_after is None else Cause.BUSY
        return Cause.BAD_REQUEST


def read_api_error(status: int, headers: Mapping[str, str], body: object) -> ApiError:
    """Reads an error response, whose `body` is parsed JSON or else text."""
    detail = body.get("error") or body.get("detail") or body if isinstance(body, dict) else body
    labels = ""
    if isinstance(detail, dict):
        labels = " ".join(str(detail.get(name) or "") for name in ("code", "type", "param"))
    if status == 200 and isinstance(body, dict) and body.get("error"):
        # A proxy that has already sent 200 reports a failure in the body.
        code = detail.get("code") if isinstance(detail, dict) else None
        status = code if isinstance(code, int) and code >= 400 else 500
    return ApiError(status, _words(detail), labels, _retry_after(headers.get("retry-after", "")))


def _words(detail: object) -> str:
    match detail:
        case str() if not detail.lstrip().startswith("<"):
            return detail
        case {"loc": list(place), "msg": str(problem)}:
            return f"{'.'.join(map(str, place))}: {problem}"
        case {"message": inner} | {"error": inner} | {"detail": inner}:
            return _words(inner)
        case list():
            return "; ".join(map(_words, detail))
    return ""


def _retry_after(header: str) -> float | None:
    try:
        date = parsedate_tz(header)
        seconds = mktime_tz(date) - time.time() if date else float(header)
    except (ValueError, OverflowError):
        return None
    return max(seconds, 0) if math.isfinite(seconds) else None
