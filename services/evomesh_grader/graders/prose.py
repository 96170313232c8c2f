"""Grades an answer that was asked for as prose against a short reference that came late."""

import re

from evomesh.answers.parse.wording import normalised

SHORT_WORDS = 20
_HEDGE = re.compile(r"\b(?:not|no|never|neither|nor|or|cannot|unlike|than)\b|n['\u2019]t\b", re.I)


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
