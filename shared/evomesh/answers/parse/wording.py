"""Reads short answers in words, and tells whether two are the same."""

import re
import unicodedata

from evomesh.answers.parse.numbers import plain_number, same_number
from evomesh.answers.parse.statements import emphasised, settle, statements, undecorated, unfolded

_TEXT_COMMAND = re.compile(r"\\(?:text(?:bf|rm|it)?|math(?:rm|bf)|mbox)\{([^{}]*+)\}")
_LETTERED = re.compile(
    r"(?i:option |choice )?(?:[(\[]([A-Za-z])[)\]]|([A-Za-z])(?:[.):]|$))(?:\s|$)"
)
_ANOTHER_LETTER = re.compile(r"(?:or|and) \(?[A-Z]\b|.{0,200}?(?<!not )\([A-Z]\)")
_EDGES = " .,;:!?\"'`“”()[]。"


def read_short(reply: str) -> str:
    return settle(reply, _peel)


def _peel(text: str) -> str:
    if stated := statements(text):
        text = stated[0]
    elif len(bold := emphasised(text)) == 1:
        text = bold[0]
    answer = undecorated(without_text_commands(unfolded(text)))
    if not answer or answer.lower().endswith("answer:"):
        raise ValueError('The reply holds no answer. End it with "Answer: " and the answer.')
    return answer


def without_text_commands(text: str) -> str:
    """Replaces LaTeX such as \\text{Paris} by its words."""
    return _TEXT_COMMAND.sub(r"\1", text)


def normalised(text: str) -> str:
    """Removes case, spacing and outer punctuation. Signs stay: -5 is not 5, nor C++ C."""
    text = unicodedata.normalize("NFKC", without_text_commands(text)).casefold()
    text = " ".join(text.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").replace("_", " ").split())
    return text.rstrip(_EDGES).lstrip(_EDGES.replace(".", "")).removeprefix("the ") or text


def option_letter(text: str) -> tuple[str, str]:
    """Splits "(B) Paris" into "B" and "Paris". The letter is empty unless there is just one."""
    if (lettered := _LETTERED.match(text)) and not _ANOTHER_LETTER.match(text, lettered.end()):
        return (lettered[1] or lettered[2]).upper(), text[lettered.end() :].strip()
    return "", text


def is_letter(text: str) -> bool:
    letter, rest = option_letter(text.strip())
    return bool(letter) and not rest


def same_words(a: str, b: str) -> bool:
    x, y = plain_number(a), plain_number(b)
    if x is not None and y is not None:
        return same_number(x, y)
    (first, first_text), (second, second_text) = option_letter(a), option_letter(b)
    if first and first == second and not (first_text and second_text):
        return True
    return normalised(a) == normalised(b)
