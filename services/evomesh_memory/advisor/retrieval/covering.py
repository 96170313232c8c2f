"""Orders cases so that those shown together cover the task's words, and do not repeat each other.

The nearest cases are often one question with other names in it, so the second adds nothing.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from evomesh_memory.advisor.cases.tokens import TOKEN

COVER_WEIGHT = 3  # of the share of the task that a case newly covers, beside its closeness


def covering_order(
    task: str, texts: Sequence[str], closeness: Sequence[float], group: int
) -> Iterator[int]:
    """Yields the places of `texts`, which come nearest first. A group starts with its nearest."""
    asked = _phrases(task)
    shared = [_phrases(text) & asked for text in texts]
    left, weight = list(range(len(texts))), COVER_WEIGHT / max(1, len(asked))
    lacking = asked

    def worth(place: int) -> float:
        return closeness[place] + weight * len(shared[place] & lacking)

    for count in range(len(texts)):
        is_first = count % group == 0
        place = left[0] if is_first else max(left, key=worth)
        lacking = (asked if is_first else lacking) - shared[place]
        left.remove(place)
        yield place


def _phrases(text: str) -> set[str | tuple[str, str]]:
    words = TOKEN.findall(text.casefold())
    return {*words, *pairwise(words)}
