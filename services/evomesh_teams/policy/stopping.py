"""Finds the models to ask and the moments to stop, for the most accuracy less the charge for cost.

It works backward from the last member: at each way that the answers so far can agree, it stops
unless the next opinion is expected to gain more than it is charged.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evomesh_teams.policy.patterns import LETTERS
from evomesh_teams.policy.skill import Array, Skill


@dataclass(frozen=True)
class Cascade:
    """An order of models, and where it stops."""

    models: tuple[str, ...]
    stops: dict[str, tuple[int, ...]]  # as in `Plan`
    worth: float  # expected accuracy, less the expected charge


def best_cascade(
    skill: Skill, charges: Mapping[str, float], orders: Sequence[tuple[str, ...]]
) -> Cascade:
    """Picks among orders of one length. `charges` is the accuracy that each model's call costs."""
    size = len(orders[0])
    table = np.array([list(map(skill.models.index, order)) for order in orders])
    charged = np.array([[charges[model] for model in order] for order in orders])
    by_level = np.ones((len(skill.mix), len(orders), 1))
    for letters in skill.letters[:, table].transpose(2, 0, 1, 3):
        by_level = (by_level[..., None] * letters[:, :, None]).reshape(*letters.shape[:2], -1)
    chance = np.tensordot(skill.mix, by_level, 1)  # by order and future
    choices: dict[str, tuple[NDArray[np.bool_], Array]] = {}

    def worth_after(agreement: str) -> Array:
        asked, branch = len(agreement), _branches(size)[agreement]
        here = chance[:, branch.futures]
        right = here @ branch.right
        stopping, going = right.max(axis=1, initial=-np.inf), np.full(len(orders), -np.inf)
        if branch.nexts:
            going = sum(map(worth_after, branch.nexts)) - charged[:, asked] * here.sum(axis=1)
        choices[agreement] = (stopping >= going, right)
        return np.where(stopping >= going, stopping, going)

    worth = worth_after("")
    best = int(worth.argmax())
    stops = {
        agreement: tuple(np.argsort(-right[best], kind="stable").tolist())
        for agreement, (stop, right) in choices.items()
        if stop[best]
    }
    return Cascade(orders[best], stops, float(worth[best]))


def asking_all(skill: Skill, order: tuple[str, ...]) -> Cascade:
    """Stops only at the end, and weighs the answers by the models' records."""
    return best_cascade(skill, dict.fromkeys(order, -1), [order])  # as if each call were paid for


def one_stands(size: int, place: int) -> dict[str, tuple[int, ...]]:
    """Gives the stops at which all are asked, and the answer at this place is taken."""
    ranking = tuple(dict.fromkeys((place, *range(size))))
    return {one: ranking for one in sorted(_branches(size)) if len(one) == size}


class _Branch(NamedTuple):
    futures: list[int]  # the ways that all the answers can fall, given how the first ones agree
    right: NDArray[np.bool_]  # by future and answer so far
    nexts: list[str]  # how they can agree after one more


@cache
def _branches(size: int) -> dict[str, _Branch]:
    futures = list(product(LETTERS, repeat=size))
    agreements = [
        "".join(str(future.index(one) if one.isupper() else n) for n, one in enumerate(future))
        for future in futures
    ]
    right = np.isin(futures, ("R", "r"))

    def branch(start: str) -> _Branch:
        rows = [n for n, agreement in enumerate(agreements) if agreement.startswith(start)]
        nexts = {agreements[n][: len(start) + 1] for n in rows} - {start}
        return _Branch(rows, right[rows, : len(start)], sorted(nexts))

    return {start: branch(start) for start in {a[:n] for a in agreements for n in range(size + 1)}}
