"""Writes how a task's answers fell as a short text, so that like tasks can be counted together.

A pattern has one entry for each answer: the model's tag, and one of four letters. `R` is right
and the same as another answer, and `r` is right and alone, as programs are. `W` and `w` are the
same for wrong answers. So `aW bW cr` says that two models shared a mistake, and a third was right.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain, product
from typing import NamedTuple

from evomesh.messages.plan import model_of

LETTERS = "RrWw"
Entries = tuple[tuple[str, int], ...]  # each answer's model, and the place of its letter


class Vote(NamedTuple):
    model: str
    group: int | None  # the same for the same answer; None for no answer
    reward: float


def patterns_of(votes: Sequence[Vote]) -> dict[str, float]:
    """Gives a task's pattern, or several that add up to one if an answer was partly right."""
    groups = [-1 - place if vote.group is None else vote.group for place, vote in enumerate(votes)]
    rewards = {group: vote.reward for group, vote in zip(groups, votes, strict=True)}
    sizes, found = Counter(groups), defaultdict[str, float](float)
    for rights in product((True, False), repeat=len(rewards)):
        right = dict(zip(rewards, rights, strict=True))
        if chance := math.prod(r if right[g] else 1 - r for g, r in rewards.items()):
            letter: dict[int, str] = {}
            for group, size in sizes.most_common():
                shared = "R" if right[group] else "W"
                is_first = size > 1 and shared not in letter.values()
                letter[group] = shared if is_first else shared.lower()
            entries = (f"{v.model}{letter[g]}" for v, g in zip(votes, groups, strict=True))
            found[" ".join(sorted(entries))] += chance
    return found


def one_method_each(patterns: Mapping[str, float]) -> dict[str, float]:
    """Splits each pattern in which a model answered by several methods.

    They agree far more often than two models do, and would make all agreement look cheap.
    """
    split = defaultdict[str, float](float)
    for pattern, count in patterns.items():
        by_model: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        for entry in pattern.split():
            by_model[model_of(entry[:-1])][entry[:-1]].append(entry)
        picks = list(product(*(ways.values() for ways in by_model.values())))
        for pick in picks:
            split[" ".join(sorted(chain(*pick)))] += count / len(picks)
    return split


def models_in(patterns: Iterable[str]) -> set[str]:
    return {entry[:-1] for pattern in patterns for entry in pattern.split()}


@lru_cache(maxsize=8192)
def readings(pattern: str) -> tuple[Entries, ...]:
    """Lists what may lie behind a pattern: a lone answer may be one that others would share."""
    entries = pattern.split()
    models, letters = [entry[:-1] for entry in entries], "".join(entry[-1] for entry in entries)
    return tuple(
        tuple(zip(models, map(LETTERS.index, both), strict=True))
        for one in _with_one_shared(letters, "R")
        for both in _with_one_shared(one, "W")
    )


def _with_one_shared(letters: str, shared: str) -> Iterator[str]:
    yield letters
    for place, letter in enumerate("" if shared in letters else letters):
        if letter == shared.lower():
            yield letters[:place] + shared + letters[place + 1 :]
