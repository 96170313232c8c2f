"""Reads a call's tokens, under the names that servers really give them."""

from evomesh.task import Tokens

# OpenAI's name is first. Then come DeepSeek's, and those of proxies for Anthropic.
_READ = ("cached_tokens", "prompt_cache_hit_tokens", "cache_read_input_tokens")
_WRITTEN = ("cache_write_tokens", "cache_creation_tokens", "cache_creation_input_tokens")


def read_usage(usage: object) -> Tokens | None:
    """Gives None if the server did not count."""
    match usage:
        case {"prompt_tokens": int(prompt), "completion_tokens": int(completion), **rest} if (
            min(prompt, completion) >= 0 and prompt + completion > 0
        ):
            cached, written = _count(rest, _READ), _count(rest, _WRITTEN)
        case _:
            return None
    total = _count(rest, ("total_tokens",))
    # Anthropic counts the cache's tokens beside the prompt's, and some proxies pass that on.
    if rest.keys() & {_READ[-1], _WRITTEN[-1]} and (
        cached + written > prompt or total == prompt + cached + written + completion
    ):
        prompt += cached + written
    cached = min(cached, prompt)
    return Tokens(
        prompt=prompt,
        cached=cached,
        cache_write=min(written, prompt - cached),
        completion=max(completion, total - prompt),  # some count reasoning in the total alone
    )


def _count(usage: dict[object, object], names: tuple[str, ...]) -> int:
    details = usage.get("prompt_tokens_details")
    places = (details if isinstance(details, dict) else {}, usage)
    counts = (place.get(name) for name in names for place in places)
    return next((count for count in counts if isinstance(count, int) and count > 0), 0)
