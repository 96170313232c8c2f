"""Embeddings. Each records its model, since vectors of two models cannot be compared."""

import base64

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evomesh.records import Vector

Array = NDArray[np.float32]


def pack(model: str, values: ArrayLike) -> Vector:
    """Encodes a vector, scaled to length 1 so that a dot product is a cosine."""
    array = np.asarray(values, dtype=np.float32)
    unit = array / (np.linalg.norm(array) or 1)
    return Vector(model=model, data=base64.b64encode(unit.astype("<f2").tobytes()).decode())


def unpack(vector: Vector) -> Array:
    return from_bytes(base64.b64decode(vector.data))


def from_bytes(stored: bytes) -> Array:
    return np.frombuffer(stored, dtype="<f2").astype(np.float32)


def comparable(one: Vector, other: Vector) -> bool:
    return one.model == other.model and len(one.data) == len(other.data)


def cosine(one: Vector, other: Vector) -> float:
    return float(unpack(one) @ unpack(other)) if comparable(one, other) else 0
