"""Computes word-level F1 as SQuAD does, with HotpotQA's rule for yes/no and DROP's for numbers."""

import re
from collections import Counter
from decimal import Decimal

from evomesh.answers.parse.numbers import plain_number
from evomesh.answers.parse.wording import normalised, same_words

# Chinese and Japanese have no spaces, so each character counts as a word.
_WORD = re.compile(
    r"(?:(?<!\w)-)?\d++(?:[.,]\d++)*+(?!\w)|[\u3040-\u9fff]|[^\s\u3000-\u9fff,;/\u2013\u2014-]++"
)
_PUNCTUATION = re.compile(r"[!-\"$-*,-/:-@\[-`{-~“”]")
_ARTICLES = ("a", "an", "the")


def f1(reference: str, answer: str) -> float:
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
