"""Growing matrices of unit vectors, searched by cosine."""

import numpy as np
from numpy.typing import NDArray

from evomesh.embeddings.vectors import Array

Places = NDArray[np.intp]
EXACT_UP_TO = 5000
CANDIDATES = 500
STRIDE = 16


class VectorStore:
    """Holds a vector once, however many matrices have it. Rows are only ever added."""

    def __init__(self, width: int) -> None:
        self.width = width
        self._rows = np.zeros((16, width), np.float32)
        self._row_of: dict[int, int] = {}  # by a hash of 64 bits

    @property
    def rows(self) -> Array:
        size = len(self._row_of)  # read first, as another thread may be adding rows
        return self._rows[:size]

    def add(self, vector: Array) -> int:
        key, size = hash(vector.tobytes()), len(self._row_of)
        if key not in self._row_of:
            if size == len(self._rows):
                grown = np.zeros((2 * size, self.width), np.float32)  # unused pages take no RAM
                grown[:size] = self._rows
                self._rows = grown
            self._rows[size], self._row_of[key] = vector, size
        return self._row_of[key]


class VectorMatrix:
    """Some of a store's vectors, by place. One thread adds them, and any may read."""

    def __init__(self, store: VectorStore) -> None:
        self.size, self.store = 0, store
        self._rows = np.zeros(16, np.intp)  # in the store
        self._signs = np.zeros((-(-store.width // 64), 16), np.uint64)

    def __getitem__(self, places: Places) -> Array:
        return self.store.rows[self._rows[places]]

    def put(self, place: int, vector: Array) -> None:
        """Replaces a vector, or adds the next."""
        if place == len(self._rows):
            self._rows = np.pad(self._rows, (0, place // 2))
            self._signs = np.pad(self._signs, ((0, 0), (0, place // 2)))
        self._rows[place], self._signs[:, place] = self.store.add(vector), self._signs_of(vector)
        self.size = max(self.size, place + 1)

    def nearest(self, query: Array, among: Places, count: int) -> tuple[Places, Array]:
        """Gives places and cosines, the most similar first, and of two alike the later.

        `among` is in rising order.
        """
        if len(among) > EXACT_UP_TO:
            among = self._roughly_nearest(query, among)
        rows, stored = self._rows[among], self.store.rows
        is_most = 4 * len(rows) > len(stored)  # then a copy of them costs more than the rest
        cosines = ((stored @ query)[rows] if is_most else stored[rows] @ query).round(4)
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
