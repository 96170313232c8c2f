"""Each failure as one sentence that says what to change, and holds no secret."""

import re
from collections.abc import Sequence
from urllib.parse import parse_qsl, unquote, urlsplit

from evomesh.config.endpoint import Endpoint
from evomesh.llm.api_key import key_source, read_key
from evomesh.llm.error_kinds import ApiError, Cause
from evomesh.llm.reply import well_formed
from evomesh.llm.types import EndpointError, ModelError, OutageError, ReplyError

_BASE_URL = "base_url (or OPENAI_BASE_URL)"


def refused(
    endpoint: Endpoint, api_error: ApiError, *, has_answered: bool, served: Sequence[str] = ()
) -> ModelError:
    who, said = _who(endpoint), _quote(endpoint, api_error)
    match api_error.cause:
        case Cause.UNREACHABLE:
            return OutageError(
                f"{who} cannot be reached ({said}): start its server, or correct {_BASE_URL}."
            )
        case Cause.NOT_CHAT | Cause.NO_ROUTE if has_answered:
            return OutageError(f"{who} no longer answers as a chat API (HTTP {api_error.status}).")
        case Cause.NOT_CHAT | Cause.NO_ROUTE | Cause.MOVED:
            has_version = endpoint.address.rstrip("/").endswith("/v1")
            hint = "" if has_version else ", which usually ends in /v1"
            sentence = (
                f"{who} did not answer as an OpenAI-compatible chat API (HTTP {api_error.status}): "
                f"correct {_BASE_URL}{hint}."
            )
        case Cause.KEY:
            # Servers echo the key here, often half masked, so their words are left out.
            source = key_source(endpoint)
            sentence = (
                f"{who} refused the API key in {source} (HTTP {api_error.status}): "
                "put a key there that may use this model."
                if source
                else f"{who} needs an API key (HTTP {api_error.status}): set api_key_env in its "
                "[[models]] entry, or OPENAI_API_KEY beside EVOMESH_MODEL."
            )
        case Cause.QUOTA:
            sentence = f"{who} has used up its quota or credit: add some, or use another key."
        case Cause.NO_MODEL:
            names = ", ".join(served[:8]) + (", …" if len(served) > 8 else "")
            sentence = (
                f"The server at {endpoint.address} has no model named '{endpoint.model}': set "
                f"model (or EVOMESH_MODEL) to one that it serves{f' ({names})' if names else ''}."
            )
        case Cause.BUSY:
            return OutageError(f"{who} stays rate-limited or busy ({said}).")
        case Cause.BROKEN:
            return OutageError(f"{who} keeps failing ({said}): see its log or status page.")
        case Cause.TOO_LONG:
            return ReplyError(
                f"The task, with any earlier_turns, is too long for model '{endpoint.name}' even "
                f"without memory or teammates' words ({said}): shorten it, or give the model a "
                "larger context."
            )
        case Cause.CUT_OFF:
            return ReplyError(f"{_ran_out(endpoint)}: raise max_tokens.")
        case Cause.BAD_REQUEST if not has_answered:
            sentence = f"{who} refused the request ({said}): check its settings and extra_body."
        case Cause.BAD_REQUEST | Cause.FILTERED:
            return ReplyError(f"Model '{endpoint.name}' refused this prompt ({said}).")
    return EndpointError(sentence)


def too_slow(endpoint: Endpoint) -> OutageError:
    return OutageError(
        f"{_who(endpoint)} gave no reply within {endpoint.call_seconds:g} seconds: "
        "raise call_seconds, or lower calls_at_once."
    )


def cut_off(endpoint: Endpoint, limit: int | None, written: int) -> ReplyError:
    """`limit` is what the task or the settings asked for."""
    start = _ran_out(endpoint)
    if limit is None:
        return ReplyError(f"{start}: set a high max_tokens, or give the model a larger context.")
    context = ", and the model's context if that ran out first" if written < limit else ""
    return ReplyError(f"{start}: raise max_tokens (now {limit}){context}.")


def _ran_out(endpoint: Endpoint) -> str:
    return f"Model '{endpoint.name}' ran out of tokens before it finished its answer"


def _who(endpoint: Endpoint) -> str:
    return f"Model '{endpoint.name}' at {endpoint.address}"


def _quote(endpoint: Endpoint, api_error: ApiError) -> str:
    url = urlsplit(endpoint.base_url)
    in_url = [url.username, url.password, *(value for _, value in parse_qsl(url.query))]
    secrets = [read_key(endpoint), *in_url, *(unquote(part) for part in in_url if part)]
    words = api_error.message
    for secret in filter(None, secrets):
        # A placeholder key such as "x" must not blank out parts of ordinary words.
        edge = "" if len(secret) >= 8 else r"\b"
        words = re.sub(f"{edge}{re.escape(secret)}{edge}", "[hidden]", words)
    words = well_formed(" ".join(words.split()))[:240].rstrip(".").replace(". ", "; ")
    status = f"HTTP {api_error.status}" if api_error.status else ""
    return ": ".join(filter(None, [status, words]))
