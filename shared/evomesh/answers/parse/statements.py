"""Finds where a reply says "this is my answer", and removes the decoration around it."""

import json
import re
from collections.abc import Callable
from contextlib import suppress

from evomesh.answers.parse.fences import fences
from evomesh.answers.parse.json_text import find_json

_NOT_REJECTED = "".join(
    f"(?<!{word} )"
    for word in ("wrong", "incorrect", "rejected", "eliminated", "tempting", "ruled.out")
)
_DECLARED = re.compile(
    rf"\b{_NOT_REJECTED}answer[*_]{{0,3}}(?: ?\((?![a-z]\))[^()\n]{{1,30}}\))? ?[:\uff1a]"
    r"|\bfinal answer[*_]{0,3} (?:is\b:?|=)"
    r"|^[#*_ ]{0,9}(?:final )?answer[*_ ]{0,9}$"
    r"|^ ?####(?= ?[-$\d.,/]++ *+$|[^\n#]{1,200}+\Z)"
    r"|<answer>|答案[是为:\uff1a]{1,2}",
    re.IGNORECASE | re.MULTILINE,
)
_IS = rf"(?i:\b{_NOT_REJECTED}(?:answer|correct (?:option|choice)) (?:is|would be|should be)\b:?)"
_MENTIONED = re.compile(rf"{_IS}(?! not\b)")
_MENTIONED_OR_REPLIED = re.compile(rf"{_MENTIONED.pattern}|^A:", re.MULTILINE)
_OPTION_LINE = re.compile(r"^[B-J]:", re.MULTILINE)  # beside these, "A:" is an option too
_DISCUSSED = re.compile(rf"{_IS}(?= not\b)|(?i:\banswer ?\([a-z]\) ?:)")
_NEXT_LINE = re.compile(r"(?:[*_]{1,3}(?=\s))?\s*+(.*)")
_BOX = re.compile(r"\\(?:boxed|fbox)\s*+\{")
_BETWEEN_BOXES = re.compile(r"(?:[\s$,]|\\[()]|and|or)*+")
_BRACE = re.compile(r"\\.|[{}]")
_DISPLAY = re.compile(r"\$\$[^$]{1,2000}+\$\$|(?<!\\)\\\[(?:(?!\\[\[\]]).){1,2000}+\\\]", re.DOTALL)
_BOLD = re.compile(r"(?<![\w)])\*\*([^*\n]++)\*\*(?![\w:(])")
_WRAPPED = re.compile(
    r"\*{1,3}([^*]+)\*{1,3}|`+([^`]+)`+|\"([^\"]+)\"|'([^']+)'|“([^“”]+)”"
    r"|\${1,2}((?:\\.|[^$\\])+)\${1,2}|\\[(\[]((?:(?!\\[)\]]).)+)\\[)\]]"
)
_TRIED = 8  # statements of one kind; a reply that loops may hold thousands
_MAX_LAYERS = 12


def settle(text: str, peel: Callable[[str], str]) -> str:
    """Peels until nothing changes, which makes reading an answer twice harmless."""
    for _ in range(_MAX_LAYERS):
        text, before = peel(text), text
        if text == before:
            return text
    raise ValueError("The answer is wrapped too many times. State it once, plainly.")


def answer_field(reply: str) -> str | None:
    """Returns the `answer` of a structured reply, as text."""
    with suppress(ValueError):
        found = find_json(reply)
        fields = found.items() if isinstance(found, dict) else ()
        for name, value in fields:
            if name.lower() in ("answer", "final_answer"):
                if isinstance(value, list) and all(isinstance(one, str) for one in value):
                    return ", ".join(map(str, value))
                if isinstance(value, str | None):
                    return value or ""
                return json.dumps(value, ensure_ascii=False)
    return None


def statements(reply: str, is_answer: Callable[[str], object] = bool) -> list[str]:
    """Lists what the reply gives as its answer, likeliest first. A later word overrules an earlier.

    A box counts only if `is_answer` accepts what it holds.
    """
    if (field := answer_field(reply)) is not None:
        return [field]
    text = unfolded(reply)
    boxes = [box for box in _boxes(text) if is_answer(box[1])]
    mentioned = _MENTIONED if _OPTION_LINE.search(text) else _MENTIONED_OR_REPLIED
    ranks = (
        _lines_after(_DECLARED, text) + boxes,
        _lines_after(mentioned, text),
        _lines_after(_DISCUSSED, text),
    )
    return [said for rank in ranks for _, said in sorted(rank, reverse=True) if undecorated(said)]


def unfolded(reply: str) -> str:
    """Returns the reply without code fences, and with each displayed formula on one line."""
    text = reply.replace("\r\n", "\n")
    if fences(text):
        text = re.sub(r"```[\w+#-]*+[ \t]*+$", "", text, flags=re.MULTILINE)
    return _DISPLAY.sub(lambda formula: " ".join(formula[0].split()), text).strip()


def emphasised(text: str) -> list[str]:
    """Lists the spans in bold, but for headings such as "**Step 1:**"."""
    spans = _BOLD.findall(text)
    return [span for span in spans if not span.endswith(":") and not span.startswith("Step ")]


def undecorated(text: str) -> str:
    """Returns one line, less its full stop and a layer of emphasis, quotes or math signs."""
    text = " ".join(text.split())
    if text.endswith((".", "。")) and not re.search(r"(?:\.\w?|\\right)\.$", text[-8:]):
        text = text[:-1].rstrip()
    if wrapped := _WRAPPED.fullmatch(text):
        return next(filter(None, wrapped.groups())).strip()
    if text.count("**") == 1:  # the other half stood before "Answer:"
        text = text.removeprefix("**").removesuffix("**")
    return text.strip()


def _lines_after(marker: re.Pattern[str], text: str) -> list[tuple[int, str]]:
    found = []
    for match in list(marker.finditer(text))[-_TRIED:]:
        if line := _NEXT_LINE.match(text, match.end()):
            said = line[1].partition("</answer>")[0]
            found.append((match.start(), said.partition(". I hope it is correct")[0]))
    return found


def _boxes(text: str) -> list[tuple[int, str]]:
    found: list[tuple[int, str]] = []
    end = 0
    for box in list(_BOX.finditer(text))[-_TRIED:]:
        depth = 1
        for brace in _BRACE.finditer(text, box.end()):
            depth += (brace[0] == "{") - (brace[0] == "}")
            if depth == 0:
                said = " ".join(text[box.end() : brace.start()].split())
                listed = found and 0 < end <= box.start() and found[-1][1] != said
                gap = text[end : box.start()]
                if listed and "\n" not in gap and _BETWEEN_BOXES.fullmatch(gap):
                    said = f"{found[-1][1]}, {said}"
                found.append((box.start(), said))
                end = brace.end()
                break
    return found
