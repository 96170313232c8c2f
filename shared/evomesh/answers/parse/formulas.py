"""Reads a number or a formula out of a reply, without the words and units around it."""

import re

from evomesh.answers.parse.numbers import plain_number
from evomesh.answers.parse.statements import emphasised, settle, statements, undecorated, unfolded

_MATH_WORDS = r"sqrt|(?:arc)?(?:sin|cos|tan)h?|cot|sec(?=\()|csc|log|exp|mod|inf|infinity|and|or"
_SCALE_WORDS = r"(?<=\d )(?:thousand|[mb]illion|trillion)"
_SHORT_WORDS = r"is|of|in|to|so|be|it|he|we|at|on|by|as|if|an|no|my|do|up|am|pm"
_SHORT_UNITS = r"[ckm]m|kg|mg|ml|ft|oz|lb|hr"
# Two letters may be a product, such as xy, and so may more beside an operator.
_BREAK = re.compile(
    r"(?P<kept>\\(?:text\w{0,2}|mbox|mathrm|operatorname|begin|end)\s?\{[^{}]*+\}|\\[a-z]++"
    rf"|\b(?:{_MATH_WORDS}|{_SCALE_WORDS})\b)"
    rf"|(?<![\w{{^+=])(?:[^\W\d_]{{3,}}+|{_SHORT_WORDS}|{_SHORT_UNITS}"
    r"|[ai](?= (?!and|or)[a-z]{2})|i(?='))"
    r"(?:['\u2019][a-z]++|(?<=[mt])\^?[23²³])?(?![\w+^=}])"
    r"|[\u3040-\u9fff]++|\n|(?<!\\right)\.\s|(?<!\d):\s",
    re.IGNORECASE,
)
_ASIDE = re.compile(r"(?<=\S) \((?=[^()]*?(?<![\\a-z])[a-z]{4})[^()]*+\)")
_QUANTITY = re.compile(r"\d|\\[a-zA-Z]{2}|[π∞]|\$[^$]++\$|\\\(")
_LOOSE_START = re.compile(r"(?:[\s,;:)=≈~]|\*\*|- (?=\S)|(?:and|or)\b)*+")
_SUM_SHOWN = re.compile(
    r"(?:[-+*/\xd7÷().,$%\d\s]|(?<=[\d ])x(?= \$?\d)|\\times|\\cdot|\\div|\\\$)++=(.+)"
)
_FEW_WORDS = re.compile(r"(?!Let\b)(?:[^\s{}\\]++ ?){1,4}(?<!:)")
_MAX_LENGTH = 2000
_NO_ANSWER = 'The reply holds no result. End it with "Answer: " and the number or formula.'


def read_math(reply: str) -> str:
    answer = settle(reply, _peel)
    if len(answer) > _MAX_LENGTH:
        raise ValueError(_NO_ANSWER)
    return answer


def is_prose(text: str) -> bool:
    return any(not found["kept"] for found in _BREAK.finditer(text))


def _peel(reply: str) -> str:
    stated = [undecorated(said) for said in statements(reply)]
    for said in stated:
        if result := _result_in(said, stated=True):
            return result
    # Some results are words. The \text wrapper tells them from a reply that has no result.
    if stated and _FEW_WORDS.fullmatch(stated[0]):
        return rf"\text{{{stated[0]}}}"
    # "Answer:" may head the working, not close it.
    text = unfolded(reply)
    closed = stated and (stated[0] in text.rpartition("\n")[2] or text.startswith("{"))
    if not closed and (result := _result_in(text, stated=False)):
        return result
    raise ValueError(_NO_ANSWER)


def _result_in(text: str, *, stated: bool) -> str:
    bare = undecorated(text)
    if "\n" not in text and (bare.isalpha() or not is_prose(bare)):
        shown = _SUM_SHOWN.fullmatch(bare)
        return shown[1].strip() if shown else bare
    text = _ASIDE.sub("", text)
    runs = _runs(text)
    last_line = text.rpartition("\n")[2]
    if bold := [span for span in emphasised(last_line) if _QUANTITY.search(span)]:
        return bold[-1]
    found = [run for run in runs if _QUANTITY.search(run)]
    if not found:
        named = [word for word in bare.split() if plain_number(word) is not None]
        return named[0] if stated and len(named) == 1 else ""
    if stated and any(run.lstrip(", ").startswith("or ") for run in found[1:]):
        return " or ".join(map(_trimmed, found))  # a hedge is not its first half
    # "18 dollars for 9 eggs" leads with its result, and a sentence ends with it.
    return _trimmed(found[0] if stated and found[0] == runs[0] else found[-1])


def _runs(text: str) -> list[str]:
    """Returns the stretches between words."""
    runs, start = [], 0
    for found in _BREAK.finditer(text):
        if not found["kept"]:
            runs.append(text[start : found.start()])
            start = found.end()
    return [*runs, text[start:]]


def _trimmed(run: str) -> str:
    run = _LOOSE_START.sub("", run, count=1).rstrip(" ,;:(/-*!?。")
    return run.removesuffix(" and").removesuffix(" or").rstrip(" ,")
