"""Finds the Python in a reply or a prompt. Nothing here runs it."""

import ast
import re
import warnings

from evomesh.answers.parse.fences import fences
from evomesh.answers.parse.statements import answer_field, settle

_LANGUAGES = ("", "python", "python3", "py", "py3")
_DEFINITION = re.compile(
    r"^(?:(?:async )?def \w+ ?\(|class \w+ ?[(:]|import \w|from [\w.]+ import |@\w|\w+ = )",
    re.MULTILINE,
)
_CODE = re.compile(r"^[ \t]*+(?:def |class |import |from \S+ import|return\b|pass$)|=|\w\(", re.M)
_PROSE_LINE = re.compile(r"^(?=[A-Za-z*#`])", re.MULTILINE)
_CUTS_TRIED = 40
_CHARACTERS_TRIED = 100_000  # over all cuts, since each is parsed


def parsed(source: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def cuts_to_try(text: str) -> int:
    """Returns how many starts of a text may be parsed in the search for where its code ends."""
    return min(_CUTS_TRIED, 1 + _CHARACTERS_TRIED // (1 + len(text)))


def read_code(reply: str) -> str:
    code = settle(reply, _peel)
    if not _CODE.search(code):
        raise ValueError("The reply holds no code. Put the whole solution in one ```python fence.")
    return code


def _peel(text: str) -> str:
    # The first line keeps its indent: the code may be the body of a function in the prompt.
    text = re.sub(r"\A\s*\n", "", text.replace("\r\n", "\n")).rstrip()
    if not _DEFINITION.search(text) and "return {" not in text:
        text = answer_field(text) or text
    if parsed(text) or parsed(f"def _():\n{text}"):
        return text
    if found := fences(text):
        blocks = [fence.body for fence in found if fence.language in _LANGUAGES]
        return _solution_among(blocks) if blocks else found[0].body
    return _without_prose(text.removeprefix("Answer:").strip("`"))


def _solution_among(blocks: list[str]) -> str:
    """Joins the blocks that define something, so that a correction overrides its draft."""
    defining = [block for block in blocks if re.search(r"^(?:async def|def|class) ", block, re.M)]
    if not defining:
        return next((block for block in blocks if _CODE.search(block)), blocks[0])
    if not parsed(defining[-1]):
        return defining[-1]
    before = blocks[: blocks.index(defining[0])]
    imports = [block for block in before if block.startswith(("import ", "from "))]
    return "\n\n".join(block for block in imports + defining if parsed(block))


def _without_prose(text: str) -> str:
    if not (start := _DEFINITION.search(text)) or re.match(r"\s|return\b", text):
        return text
    code = text[start.start() :]
    cuts = [line.start() for line in _PROSE_LINE.finditer(code)][1:]
    for end in [len(code), *reversed(cuts[-cuts_to_try(code) :])]:
        if parsed(code[:end]) and not _DEFINITION.match(code, end):
            return code[:end]
    return code
