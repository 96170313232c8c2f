"""Reads a chat completion, in the shapes that servers really send."""

import json
import re
from dataclasses import dataclass

from evomesh.llm.reasoning import is_past_reasoning, is_whole_json, without_reasoning
from evomesh.llm.request import ChatRequest
from evomesh.llm.thoughts import Calls, thoughts_in
from evomesh.llm.usage import read_usage
from evomesh.task import Tokens

_SURROGATE = re.compile("[\ud800-\udfff]")
_JSON_ESCAPE = re.compile(
    r"\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(?P<lone>\\ud[89a-f][0-9a-f]{2})", re.I
)
# Servers' words for how a reply ended. With any other, it broke off.
_WHOLE = re.compile(
    r"stop(ped|_sequence)?|eos(_token)?|end(_turn)?|completed?|tool_(calls?|use)|function_call|"
)
_CUT_OFF = re.compile(r"(model_)?length|max_(output_)?tokens|model_context_window_exceeded")
_DECLINED = re.compile(
    r"content[_ ]filter|safety|refusal|recitation|guardrail|prohibited|blocklist|sensitive|spii"
)


@dataclass(frozen=True)
class Reply:
    text: str
    tokens: Tokens
    cut_off: bool = False
    partial: str = ""  # what it had written when it was cut off, which may be unmarked reasoning
    declined: bool = False
    broke_off: bool = False
    finish_reason: str = ""
    thoughts: Calls = ()


def read_reply(body: object, request: ChatRequest) -> Reply | None:
    """Reads a chat completion, or gives None if the body is not one."""
    match body:
        case {"choices": [{"message": dict(message)} as choice, *_], **rest}:
            pass
        case {"choices": [{"finish_reason": str(why)} as choice, *_], **rest} if why != "stop":
            message = {}
        case _:
            return None
    failed = choice.get("error") or rest.get("error")
    finish = "error" if failed else str(choice.get("finish_reason") or "").lower()
    at_limit, declined = bool(_CUT_OFF.fullmatch(finish)), bool(_DECLINED.match(finish))
    broke_off = not (at_limit or declined or _WHOLE.fullmatch(finish))
    content = _text_of(message.get("content"))
    reasoning = _text_of(message.get("reasoning_content") or message.get("reasoning"))
    text = well_formed(_calls_of(message, request) or _up_to_stop(content, request))
    if request.schema or request.tools:
        text = _JSON_ESCAPE.sub(lambda found: "\ufffd" if found["lone"] else found[0], text)
    # A model held to a grammar may finish its JSON and then write blanks up to the limit.
    cut_off = at_limit and not (request.schema and is_whole_json(text))
    partial = text if cut_off else ""
    if broke_off or (cut_off and not (reasoning or is_past_reasoning(content))):
        text = ""
    return Reply(
        text=text,
        tokens=read_usage(rest.get("usage")) or _estimate(request, len(content) + len(reasoning)),
        cut_off=cut_off,
        partial=partial,
        declined=declined or bool(message.get("refusal") and not text),
        broke_off=broke_off,
        finish_reason=finish,
        thoughts=thoughts_in(message),
    )


def estimate_tokens(characters: int) -> int:
    return (characters + 3) // 4


def well_formed(text: str) -> str:
    """Replaces each lone surrogate, which could be neither stored nor sent on."""
    return _SURROGATE.sub("\ufffd", text)


def _calls_of(message: dict[str, object], request: ChatRequest) -> str:
    """Writes a reply's tool calls as text, just as a model that is told of tools in words would."""
    match message.get("tool_calls"):
        case [_, *_] as calls if request.tools:
            functions = [c.get("function") if isinstance(c, dict) else c for c in calls]
            return json.dumps({"tool_calls": functions}, ensure_ascii=False)
    return ""


def _up_to_stop(content: str, request: ChatRequest) -> str:
    """Applies the stop sequences, since some servers refuse or ignore them."""
    text = without_reasoning(content)
    stops = request.task_options.get("stop", ())
    return text[: min((text.index(stop) for stop in stops if stop in text), default=None)]


def _text_of(content: object) -> str:
    match content:
        case str():
            return content
        case list():
            return "".join(map(_text_of, content))
        case {"type": "text", "text": str(text)}:
            return text
    return ""


def _estimate(request: ChatRequest, written: int) -> Tokens:
    prompt = estimate_tokens(request.prompt_characters)
    return Tokens(prompt=prompt, completion=estimate_tokens(written), estimated=True)
