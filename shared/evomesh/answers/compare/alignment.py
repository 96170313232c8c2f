"""Matches the rows of two lists, so that as many cells as possible are equal."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from itertools import zip_longest
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Scores = NDArray[np.int64]

Cells = Iterable[Hashable]
Pair = tuple[int | None, int | None]  # a row's place in each list; None where it is lacking

MOST_PAIRS = 4_000_000  # of rows; longer lists are matched by position


def aligned(ours: Sequence[Cells], theirs: Sequence[Cells], *, any_order: bool) -> list[Pair]:
    """Pairs rows as a diff does, or in any order. The pairs come in the order of `theirs`."""
    if not 0 < len(ours) * len(theirs) <= MOST_PAIRS:
        return list(zip_longest(range(len(ours)), range(len(theirs))))
    shared = _shared_cells(ours, theirs)
    return _best_first(shared) if any_order else _in_order(shared)


def _shared_cells(ours: Sequence[Cells], theirs: Sequence[Cells]) -> "Scores":
    import numpy as np  # slow to import

    holders = defaultdict[Hashable, list[int]](list)
    for place, row in enumerate(theirs):
        for cell in row:
            holders[cell].append(place)
    places = {cell: np.array(found) for cell, found in holders.items()}
    shared = np.zeros((len(ours), len(theirs)), np.int64)
    for counts, row in zip(shared, ours, strict=True):
        for cell in places.keys() & row:
            counts[places[cell]] += 1
    return shared


def _in_order(shared: "Scores") -> list[Pair]:
    """Aligns as Needleman and Wunsch do. Rows that share nothing pair up if that costs no cell."""
    import numpy as np

    i, j = shared.shape
    weight, best = i + 1, np.zeros((i + 1, j + 1), np.int64)
    for row, counts in enumerate(shared):
        paired = best[row, :-1] + weight * counts + 1
        best[row + 1, 1:] = np.maximum.accumulate(np.maximum(paired, best[row, 1:]))
    pairs: list[Pair] = []
    while i or j:
        if i and best[i, j] == best[i - 1, j]:
            pairs.append((i := i - 1, None))
        elif j and best[i, j] == best[i, j - 1]:
            pairs.append((None, j := j - 1))
        else:
            pairs.append((i := i - 1, j := j - 1))
    return pairs[::-1]


def _best_first(shared: "Scores") -> list[Pair]:
    """In a tie, the rows with the fewest other options are paired first."""
    partners: dict[int, int] = {}
    waiting = dict.fromkeys(shared.sum(axis=1).argsort(kind="stable").tolist())
    places = shared.sum(axis=0).argsort(kind="stable").tolist()
    shared = shared[:, places]
    while waiting and (most := shared.max()) >= 0:
        for row in [*waiting]:
            if shared[row, column := int(shared[row].argmax())] == most:
                partners[places[column]] = row
                shared[row] = shared[:, column] = -1
                del waiting[row]
    pairs: list[Pair] = [(partners.get(place), place) for place in range(len(places))]
    return pairs + [(row, None) for row in sorted(waiting)]
