"""A growing matrix of unit vectors, searched by cosine."""

import numpy as np
from numpy.typing import NDArray

from evomesh.embeddings.vectors import Array

Places = NDArray[np.intp]
EXACT_UP_TO = 5000
CANDIDATES = 500
STRIDE = 16


class VectorMatrix:
    def __init__(self, width: int) -> None:
        self.size = 0
        self._rows = np.zeros((16, width), np.float32)
        self._signs = np.zeros((-(-width // 64), 16), np.uint64)

    @property
    def rows(self) -> Array:
        return self._rows[: self.size]

    def put(self, place: int, vector: Array) -> None:
        """Replaces a row, or adds the next."""
        if place == len(self._rows):
            self._rows = np.pad(self._rows, ((0, place // 2), (0, 0)))
            self._signs = np.pad(self._signs, ((0, 0), (0, place // 2)))
        self._rows[place], self._signs[:, place] = vector, self._signs_of(vector)
        self.size = max(self.size, place + 1)

    def nearest(self, query: Array, among: Places, count: int) -> tuple[Places, Array]:
        """Gives places and cosines, the most similar first, and of two alike the later.

        `among` is in rising order.
        """
        if len(among) > EXACT_UP_TO:
            among = self._roughly_nearest(query, among)
        is_most = 4 * len(among) > self.size  # then a copy of their rows costs more than the rest
        cosines = ((self.rows @ query)[among] if is_most else self._rows[among] @ query).round(4)
        if 0 < count < len(among):
            kept = cosines >= np.partition(cosines, -count)[-count]
            among, cosines = among[kept], cosines[kept]
        order = np.lexsort((-among, -cosines))[:count]
        return among[order], cosines[order]

    def _roughly_nearest(self, query: Array, among: Places) -> Places:
        """Compares only signs, which are a thirty-second of the size and nearly as good."""
        size = self.size  # another thread may be adding rows
        distances, differing = np.zeros(size, np.uint16), np.empty(size, np.uint64)
        for theirs, own in zip(self._signs, self._signs_of(query), strict=True):
            distances += np.bitwise_count(np.bitwise_xor(theirs[:size], own, out=differing))
        distances = distances[among] if len(among) < size else distances
        # Ranking all would cost more than comparing them, so a sample says which are worth it.
        limit = np.partition(distances[::STRIDE], CANDIDATES // 4)[CANDIDATES // 4]
        close = np.flatnonzero(distances <= limit)
        close = close if len(close) > CANDIDATES else np.arange(len(among))
        return among[np.sort(close[np.argpartition(distances[close], CANDIDATES)[:CANDIDATES]])]

    def _signs_of(self, vector: Array) -> NDArray[np.uint64]:
        bits = np.packbits(vector > 0).tobytes()
        return np.frombuffer(bits.ljust(8 * len(self._signs), b"\0"), np.uint64)
