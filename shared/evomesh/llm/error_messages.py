"""Each failure as one sentence that says what to change, and holds no secret."""

import re
from collections.abc import Sequence

from evomesh.config.endpoint import Endpoint
from evomesh.llm.credentials import key_source, secrets_of
from evomesh.llm.error_kinds import ApiError, Cause
from evomesh.llm.reply import Reply, well_formed
from evomesh.llm.types import (
    ChangeError,
    CutOff,
    EndpointError,
    ModelError,
    OutageError,
    ReplyError,
)

_BASE_URL = "base_url (or OPENAI_BASE_URL)"


def endpoint_fault(
    endpoint: Endpoint, error: ApiError, *, has_answered: bool = False, served: Sequence[str] = ()
) -> EndpointError:
    """Words a failure that any prompt would get. One that may pass is an OutageError."""
    who, said = _who(endpoint), _quote(endpoint, error)
    match error.cause:
        case Cause.UNREACHABLE:
            advice = (
                f"start its server, or correct {'base_url' if endpoint.is_outside else _BASE_URL}"
            )
            return OutageError(f"{who} cannot be reached ({said}): {advice}.")
        case Cause.NOT_CHAT | Cause.NO_ROUTE | Cause.MOVED if endpoint.is_outside:
            return (OutageError if has_answered else EndpointError)(
                f"{who} did not answer by A2A, over JSON-RPC or HTTP+JSON (HTTP {error.status}): "
                "base_url must be the address that has /.well-known/agent-card.json under it."
            )
        case Cause.NOT_CHAT | Cause.NO_ROUTE if has_answered:
            return OutageError(f"{who} no longer answers as a chat API (HTTP {error.status}).")
        case Cause.NOT_CHAT | Cause.NO_ROUTE | Cause.MOVED:
            has_version = endpoint.address.rstrip("/").endswith("/v1")
            hint = "" if has_version else ", which usually ends in /v1"
            return EndpointError(
                f"{who} did not answer as an OpenAI-compatible chat API (HTTP {error.status}): "
                f"correct {_BASE_URL}{hint}."
            )
        case Cause.KEY:
            return EndpointError(f"{who} {_key_advice(endpoint, error)}.")
        case Cause.FORBIDDEN:
            advice = "check that the key may use this model, and from this network"
            return EndpointError(f"{who} forbids every request ({said}): {advice}.")
        case Cause.QUOTA:
            advice = "add some, or use another key"
            return EndpointError(f"{who} has used up its quota or credit ({said}): {advice}.")
        case Cause.NO_MODEL:
            kind = "deployment" if error.mentions("deployment") else "model"
            names = ", ".join(served[:8]) + (", …" if len(served) > 8 else "")
            return EndpointError(
                f"The server at {endpoint.address} has no {kind} named '{endpoint.model}': set "
                f"model (or EVOMESH_MODEL) to one that it serves{f' ({names})' if names else ''}."
            )
        case Cause.BUSY if error.status == 402:
            return OutageError(f"{who} has no credit to spare for now ({said}).")
        case Cause.BUSY:
            return OutageError(f"{who} stays rate-limited or busy ({said}).")
        case Cause.BROKEN:
            return OutageError(f"{who} keeps failing ({said}): see its log or status page.")
    return OutageError(f"{who} refuses even a minimal request ({said}).")


def without_quote(fault: EndpointError, endpoint: Endpoint, error: ApiError) -> EndpointError:
    """Gives the same sentence with the status in place of the server's own words."""
    if error.status is None:
        return fault
    return type(fault)(str(fault).replace(_quote(endpoint, error), f"HTTP {error.status}"))


def prompt_fault(endpoint: Endpoint, error: ApiError) -> ModelError:
    """Words a failure of this prompt alone."""
    name, said = endpoint.name, _quote(endpoint, error)
    match error.cause:
        case Cause.TOO_LONG:
            return ReplyError(
                f"The task, with any earlier_turns, is too long for model '{name}' even "
                f"without memory or teammates' words ({said}): shorten it, or give the model a "
                "larger context."
            )
        case Cause.CUT_OFF:
            return ReplyError(f"{_ran_out(endpoint)}: raise max_tokens.")
        case Cause.FILTERED:
            return ReplyError(f"The content filter of model '{name}' refused this prompt ({said}).")
        case Cause.BROKEN:
            # 502 to 504 come from a proxy or from load, which another try may escape.
            kind = OutageError if error.status in (502, 503, 504) else EndpointError
            return kind(f"{_who(endpoint)} fails on this prompt, but not on others ({said}).")
    return ReplyError(f"Model '{name}' refused this prompt ({said}).")


def bad_extra_body(endpoint: Endpoint, error: ApiError) -> EndpointError:
    return EndpointError(
        f"{_who(endpoint)} refuses its extra_body ({_quote(endpoint, error)}): correct it."
    )


def too_slow(endpoint: Endpoint) -> EndpointError:
    return EndpointError(
        f"{_who(endpoint)} gave no reply within {endpoint.call_seconds:g} seconds: "
        "raise call_seconds."
    )


def silent(endpoint: Endpoint) -> OutageError:
    return OutageError(
        f"{_who(endpoint)} gives no reply, even to a minimal request: see its log, or raise "
        "call_seconds."
    )


def cut_off(endpoint: Endpoint, limit: int | None, reply: Reply) -> CutOff:
    """Words a reply that ran out of tokens. `limit` is what the task or the settings set."""
    advice = "set a high max_tokens, or give the model a larger context"
    if limit is not None:
        advice = f"raise max_tokens (now {limit})"
        if reply.tokens.completion < limit:
            advice += ", and the model's context if that ran out first"
    return CutOff(f"{_ran_out(endpoint)}: {advice}.", reply.partial)


def gave_up(endpoint: Endpoint, how: str, words: str) -> ReplyError:
    said = _quote(endpoint, ApiError(None, words)) or "it gave no reason"
    return ReplyError(f"The outside agent '{endpoint.name}' {how} ({said}).")


def outcome_unknown(endpoint: Endpoint, error: ApiError | None) -> ChangeError:
    late = f"call_seconds is {endpoint.call_seconds:g}"
    return ChangeError(
        f"{_who(endpoint)} gave no reply ({_quote(endpoint, error) if error else late})."
    )


def _ran_out(endpoint: Endpoint) -> str:
    return f"Model '{endpoint.name}' ran out of tokens before it finished its answer"


def _who(endpoint: Endpoint) -> str:
    kind = "The outside agent" if endpoint.is_outside else "Model"
    return f"{kind} '{endpoint.name}' at {endpoint.address}"


def _key_advice(endpoint: Endpoint, error: ApiError) -> str:
    # Servers echo the key here, often half masked, so their words are left out.
    status = f"HTTP {error.status}"
    if source := key_source(endpoint) or (endpoint.headers and "its headers"):
        return (
            f"refused the API key in {source} ({status}): put a key there that may use this model"
        )
    other = "" if endpoint.is_outside else ", or OPENAI_API_KEY beside EVOMESH_MODEL"
    return f"needs an API key ({status}): set api_key_env or headers in its [[models]] entry{other}"


def _quote(endpoint: Endpoint, error: ApiError) -> str:
    words = error.message
    for secret in secrets_of(endpoint):
        # A placeholder key such as "x" must not blank out parts of ordinary words.
        edge = "" if len(secret) >= 8 else r"\b"
        words = re.sub(f"{edge}{re.escape(secret)}{edge}", "[hidden]", words)
    words = well_formed(" ".join(words.split()))[:240].rstrip(".").replace(". ", "; ")
    status = f"HTTP {error.status}" if error.status else ""
    return ": ".join(filter(None, [status, words]))
