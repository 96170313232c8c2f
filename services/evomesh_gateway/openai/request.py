"""A chat completion request as a task. What the pool cannot honour is refused by name."""

from collections.abc import Mapping
from dataclasses import dataclass

from evomesh.errors import NotFound, UserError
from evomesh.task import Task
from evomesh.validation import parse_task

MODEL = "evomesh"
# The official client sends these through `extra_body`.
TASK_FIELDS = ("id", "reference", "grader", "choices", "tests", "niche", "structure", "tags")
HONOURED = (
    *("model", "messages", "stream", "stream_options", "response_format"),
    *("max_tokens", "max_completion_tokens", *TASK_FIELDS),
)
NO_BEARING = ("user", "safety_identifier", "metadata", "prompt_cache_key", "parallel_tool_calls")
# Many libraries spell out OpenAI's defaults, which is to ask for nothing.
DEFAULTS: dict[str, tuple[object, ...]] = {
    **dict.fromkeys(("n", "temperature", "top_p"), (1,)),
    **dict.fromkeys(("frequency_penalty", "presence_penalty", "top_logprobs"), (0,)),
    **dict.fromkeys(("tools", "functions", "stop"), ([],)),
    **dict.fromkeys(("tool_choice", "function_call"), ("none", "auto")),
    "logprobs": (False,),
    "store": (False, True),  # every task is stored
    "logit_bias": ({},),
    "modalities": (["text"],),
    "service_tier": ("auto", "default"),
}
ENDPOINT_SETTINGS = ("temperature", "top_p", "seed", "reasoning_effort")


@dataclass(frozen=True)
class Chat:
    task: Task
    stream: bool
    stream_usage: bool


def read_chat(fields: Mapping[str, object]) -> Chat:
    given = {name: value for name, value in fields.items() if value is not None}
    check_model(given.get("model"))
    _refuse_unhonoured(given)
    stream, options = given.get("stream", False), given.get("stream_options", {})
    if not isinstance(stream, bool):
        raise UserError("stream: must be true or false")
    if not isinstance(options, dict):
        raise UserError("stream_options: must be an object")
    task = parse_task(
        {
            **{name: given[name] for name in TASK_FIELDS if name in given},
            **_conversation(given.get("messages")),
            "schema": _schema(given.get("response_format")),
            "max_tokens": given.get("max_completion_tokens", given.get("max_tokens")),
        }
    )
    return Chat(task, stream, stream_usage=bool(options.get("include_usage")))


def check_model(name: object) -> None:
    if name != MODEL:
        raise NotFound(f"model: the pool is the one model here, and its name is {MODEL!r}")


def _refuse_unhonoured(given: Mapping[str, object]) -> None:
    refused = [
        name[:64]
        for name, value in given.items()
        if name not in (*HONOURED, *NO_BEARING) and value not in DEFAULTS.get(name, ())
    ][:10]
    if refused:
        is_setting = any(name in ENDPOINT_SETTINGS for name in refused)
        advice = "; sampling is set for each model in evomesh.toml" if is_setting else ""
        raise UserError(f"{', '.join(refused)}: cannot be honoured by a team of agents{advice}")


def _conversation(messages: object) -> dict[str, object]:
    if not isinstance(messages, list):
        raise UserError("messages: must be a list")
    said = [_message(message, f"messages[{place}]") for place, message in enumerate(messages)]
    turns = [{"role": role, "content": text} for role, text in said if role != "system"]
    if not turns or turns[-1]["role"] != "user" or not turns[-1]["content"].strip():
        raise UserError("messages: the last turn must be the user's, and not blank")
    return {
        "instruction": "\n\n".join(text for role, text in said if role == "system") or None,
        "earlier_turns": turns[:-1],
        "prompt": turns[-1]["content"],
    }


def _message(message: object, where: str) -> tuple[str, str]:
    match message:
        case {"tool_calls": [_, *_]} | {"function_call": dict()} | {"role": "tool" | "function"}:
            raise UserError(f"{where}: tool calls cannot be honoured by a team of agents")
        case {"role": "system" | "developer", "content": content}:
            return "system", _text(content, where)
        case {"role": "user" | "assistant" as role, "content": content}:
            return role, _text(content, where)
    raise UserError(f"{where}: needs content, and the role system, developer, user or assistant")


def _text(content: object, where: str) -> str:
    match content:
        case str(text) | {"type": "text", "text": str(text)}:
            return text
        case list(parts):
            return "\n".join(_text(part, where) for part in parts)
    raise UserError(f"{where}.content: only text is supported, not images, sound or files")


def _schema(response_format: object) -> object:
    match response_format:
        case None | {"type": "text"}:
            return None
        case {"type": "json_object"}:
            return {"type": "object"}
        case {"type": "json_schema", "json_schema": {"schema": dict(schema), **labels}}:
            purpose = labels.get("description")
            return {"description": purpose} | schema if purpose else schema
    raise UserError("response_format: must be text, json_object, or json_schema with a schema")
