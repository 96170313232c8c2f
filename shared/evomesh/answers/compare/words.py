"""Grades an answer by its words: all of them, their overlap, or a statement in passing."""

import re
from collections import Counter
from decimal import Decimal

from evomesh.answers.parse.numbers import plain_number
from evomesh.answers.parse.wording import normalised, read_short, same_words
from evomesh.answers.spec.grade import Grade
from evomesh.task import GraderName

# Chinese and Japanese have no spaces, so each character counts as a word.
_WORD = re.compile(
    r"(?:(?<!\w)-)?\d++(?:[.,]\d++)*+(?!\w)|[\u3040-\u9fff]|[^\s\u3000-\u9fff,;/\u2013\u2014-]++"
)
_PUNCTUATION = re.compile(r"[!-\"$-*,-/:-@\[-`{-~“”]")
_ARTICLES = ("a", "an", "the")
SHORT_WORDS = 20
_HEDGE = re.compile(r"\b(?:not|no|never|neither|nor|or|cannot|unlike|than)\b|n['\u2019]t\b", re.I)


def grade_words(answer: str, reference: str, expected: str, grader: GraderName) -> Grade:
    """Takes the best match with the reference as it was written, or as it was read: `expected`."""
    pairs = [(reference, answer), (expected, answer), (reference, _stated(answer))]
    if grader != "f1":
        is_same = any(same_words(*pair) for pair in pairs)
        return Grade.whole(is_same, "The answer is not the reference.")
    overlap = max(f1(*pair) for pair in pairs)
    detail = "" if overlap == 1 else f"The words overlap the reference's with F1 {overlap:.2f}."
    return Grade(reward=overlap, detail=detail)


def states_in_passing(answer: str, reference: str) -> bool:
    """Tells whether the first or last sentence holds the reference, with no denial or hedge."""
    wanted = normalised(reference)
    if not 0 < len(wanted.split()) <= SHORT_WORDS:
        return False
    sentences = re.split(r"(?<=[.!?])\s+|\n+", answer.strip())
    return any(
        f" {wanted} " in f" {normalised(sentence)} "
        and len(_HEDGE.findall(sentence)) <= len(_HEDGE.findall(reference))
        for sentence in (sentences[0], sentences[-1])
    )


def _stated(text: str) -> str:
    try:
        return read_short(text)
    except ValueError:
        return text


def f1(reference: str, answer: str) -> float:
    """Computes F1 as SQuAD does, with HotpotQA's rule for yes/no and DROP's for numbers."""
    if same_words(reference, answer):
        return 1.0
    wanted, given = _words(reference), _words(answer)
    if any(list(words) in (["yes"], ["no"]) for words in (wanted, given)) and wanted != given:
        return 0.0
    numbers = {word for word in wanted if isinstance(word, Decimal)}
    shared = (wanted & given).total()
    if not shared or (numbers and numbers.isdisjoint(given)):
        return 0.0
    return 2 * shared / (wanted.total() + given.total())


def _words(text: str) -> Counter[str | Decimal]:
    words: Counter[str | Decimal] = Counter()
    for word in _WORD.findall(re.sub(r"[$€£(\"]", " ", normalised(text))):
        bare = _PUNCTUATION.sub("", word)
        if not bare.isalpha() and (number := plain_number(word)) is not None:
            words[number] += 1
        elif bare and bare not in _ARTICLES:
            words[bare] += 1
    return words
