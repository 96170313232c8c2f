"""A request as a task. What the pool cannot honour is refused by name."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from evomesh.errors import UserError
from evomesh.openai_format.chat import chat_task_fields
from evomesh.openai_format.conversation import Fields
from evomesh.openai_format.responses import responses_task_fields, section
from evomesh.task import Sampling, Task
from evomesh.validation import parse_task, validated
from evomesh_gateway.access.privacy import as_private

MODEL = "evomesh"
# The official client sends these through `extra_body`.
TASK_FIELDS = (
    *("id", "reference", "grader", "choices", "tests", "niche", "structure", "tags"),
    *("context", "tenant", "job", "check", "metadata"),
)
HONOURED = (
    *("model", "stream", "stream_options", "tools", "tool_choice", "parallel_tool_calls"),
    *("user", "safety_identifier", "store", *Sampling.model_fields, *TASK_FIELDS),
)
CHAT = (
    *("messages", "response_format", "max_tokens", "max_completion_tokens"),
    *("functions", "function_call", "prediction"),  # a prediction is only a hint for speed
)
RESPONSES = (
    *("input", "instructions", "text", "reasoning", "max_output_tokens", "include"),
    *("truncation", "max_tool_calls"),  # the pool cuts no turn, and has no built-in tool to count
)
# These say how OpenAI should file, cache or schedule a call, and do not change its answer.
NO_BEARING = (
    *("service_tier", "storage_routing"),
    *("prompt_cache_key", "prompt_cache_options", "prompt_cache_retention"),
)
# Many libraries spell out OpenAI's defaults, which is to ask for nothing.
DEFAULTS: Fields = {
    "n": 1,
    "logprobs": False,
    "top_logprobs": 0,
    "logit_bias": {},
    "modalities": ["text"],
    "background": False,
}


@dataclass(frozen=True)
class ApiCall:
    """A request as a task, and how its reply is to be sent."""

    task: Task
    model: str  # whatever the caller named: a job, or any other name
    stream: bool
    stream_usage: bool
    single_function: bool = False  # it used `functions`, the forerunner of `tools`


def read_chat(body: Fields) -> ApiCall:
    given = _given(body, CHAT)
    limit = "max_completion_tokens" if "max_completion_tokens" in given else "max_tokens"
    spelt = {"schema": "response_format", "max_tokens": limit}
    call = _api_call(given, chat_task_fields(given), spelt)
    return replace(call, single_function=bool(given.get("functions")))


def read_responses(body: Fields) -> ApiCall:
    task_fields, given = responses_task_fields(body), _given(body, RESPONSES)
    if "logprobs" in str(given.get("include")):
        raise UserError("include: log probabilities cannot be given by a team of agents")
    sampling = {
        "verbosity": section(given, "text").get("verbosity"),
        "reasoning_effort": section(given, "reasoning").get("effort"),
    }
    spelt = {"schema": "text.format", "max_tokens": "max_output_tokens"}
    return _api_call({**sampling, **given}, task_fields, spelt)


def _given(fields: Fields, own: Collection[str]) -> Fields:
    """Returns the parameters that are not null, or refuses those that cannot be honoured."""
    given = {name: value for name, value in fields.items() if value is not None}
    known = {*HONOURED, *NO_BEARING, *own}
    refused = [n[:64] for n, value in given.items() if n not in known and value != DEFAULTS.get(n)]
    if refused:
        raise UserError(f"{', '.join(refused[:10])}: cannot be honoured by a team of agents")
    return given


def _api_call(given: Fields, task_fields: Fields, spelt: Mapping[str, str]) -> ApiCall:
    """Completes the task. A refusal names each field in `spelt` as the request does."""
    model, stream = given.get("model", MODEL), given.get("stream", False)
    if not isinstance(model, str) or len(model) > 256:
        raise UserError("model: must be a name of at most 256 characters")
    if not isinstance(stream, bool):
        raise UserError("stream: must be true or false")
    stream_usage = bool(section(given, "stream_options").get("include_usage"))
    sampling = validated(Sampling, _only(Sampling.model_fields, given))
    shared = {
        **_only(TASK_FIELDS, given),
        "sampling": None if sampling == Sampling() else sampling,
        "user": given.get("safety_identifier") or given.get("user") or None,
    }
    try:
        task = parse_task({**shared, **task_fields})
    except UserError as error:
        field, _, problem = str(error).partition(": ")
        if field in spelt:
            raise UserError(f"{spelt[field]}: {problem}") from error
        raise
    if given.get("store", True) is not True:
        task = as_private(task)
    return ApiCall(task, model, stream, stream_usage)


def _only(names: Collection[str], given: Fields) -> Fields:
    return {name: given[name] for name in names if name in given}
