"""Finds Markdown code fences as models write them, which is looser than CommonMark allows."""

import re
from typing import NamedTuple

# A fence may open after prose, close at the end of a line of code, or never close.
_FENCE = re.compile(
    r"(?P<indent>^[ \t]*+|)(?<![`~])(?P<mark>`{3,}+|~{3,}+)[ \t]*+"
    r"(?P<language>[\w+#-]*+)[^\n`~]{0,80}+\n"
    r"(?P<body>.*?)"
    r"(?:^(?P=indent) {0,3}(?P=mark)[`~]*+(?!\w)|(?<=[^\s`~]) ?(?P=mark)[ \t\r]*+$|\Z)",
    re.DOTALL | re.MULTILINE,
)


class Fence(NamedTuple):
    language: str
    body: str


def fences(text: str) -> list[Fence]:
    found = []
    for fence in _FENCE.finditer(text):
        lines = [line.removeprefix(fence["indent"]) for line in fence["body"].split("\n")]
        found.append(Fence(fence["language"].lower(), "\n".join(lines).rstrip()))
    return found
