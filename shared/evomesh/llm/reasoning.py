"""Takes a model's reasoning out of its reply."""

import json
import re

_OPENS = re.compile(r"<(?:seed:)?think(?:ing)?>|\[THINK\]|<\|channel\|>analysis")
_CLOSES = re.compile(
    r"</(?:seed:)?think(?:ing)?>|\[/THINK\]|<\|channel\|>final.{0,40}?<\|message\|>"
)


def without_reasoning(content: str) -> str:
    """Removes the tagged reasoning.

    A chat template may write the opening tag, and the limit may cut off the closing one.
    """
    if not (_OPENS.search(content) or _CLOSES.search(content)):
        return content.strip()
    # Inside JSON, a tag is only text.
    for candidate in (content, _CLOSES.split(content, maxsplit=1)[-1]):
        if is_whole_json(candidate):
            return candidate.strip()
    *closed, rest = _CLOSES.split(content)
    before_tags = [part[: tag.start()] for part in closed if (tag := _OPENS.search(part))]
    return "".join([*before_tags, _OPENS.split(rest)[0]]).strip()


def is_past_reasoning(content: str) -> bool:
    """Tells whether an unfinished reply shows that it is more than untagged reasoning."""
    return content.lstrip().startswith("{") or _CLOSES.search(content) is not None


def is_whole_json(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict | list)
    except (ValueError, RecursionError):
        return False
