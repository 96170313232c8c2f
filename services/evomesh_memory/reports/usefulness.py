"""Orders answers by how much a review of each would teach.

A review is worth most where many doubtful tasks resemble it that no graded case speaks for yet.
So this is greedy facility location, weighted by doubt. The least confident alone would be near
copies of each other.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from evomesh.embeddings.vectors import Array

CANDIDATES = 1000  # the least confident, among which the order is made
UNKNOWN_CONFIDENCE = 0.5
AUDIT_EVERY = 4
# How quickly one task stops speaking for another as their cosine falls, and stops voting on it.
COVER_SHARPNESS, VOTE_SHARPNESS = 5, 20
GRADED_VOTES = 10  # against one for an answer that nobody has checked
LEAST_DOUBT, OUTVOTED_DOUBT = 0.05, 0.5


@dataclass(frozen=True)
class Item:
    """An answer that waits for a review, or a graded case."""

    key: int
    job: Hashable
    label: str | None  # the choice that was answered, or the case's right one
    vector: Array | None
    confidence: float | None = None


def most_useful(waiting: Sequence[Item], graded: Sequence[Item], count: int) -> list[int]:
    """Gives their keys. Of two that tie, the earlier wins."""
    likeness, covered = np.eye(len(waiting), dtype=np.float32), np.zeros(len(waiting), np.float32)
    doubts = np.full(len(waiting), 1 - UNKNOWN_CONFIDENCE, np.float32)
    for job in {one.job for one in waiting if one.vector is not None}:
        rows = [n for n, one in enumerate(waiting) if one.job == job and one.vector is not None]
        own = [waiting[row] for row in rows]
        everyone = own + [one for one in graded if one.job == job and one.vector is not None]
        vectors = np.array([one.vector for one in everyone])
        cosines = vectors[: len(own)] @ vectors.T
        cover = np.exp(COVER_SHARPNESS * (cosines - 1))
        likeness[np.ix_(rows, rows)] = cover[:, : len(own)]
        covered[rows] = cover[:, len(own) :].max(axis=1, initial=0)
        if own[0].label is not None and len(everyone) > 1:
            doubts[rows] = LEAST_DOUBT + OUTVOTED_DOUBT * _votes_against(everyone, cosines)
    for row, one in enumerate(waiting):
        if one.confidence is not None:
            doubts[row] = 1 - one.confidence
    chosen: list[int] = []
    for _ in range(min(count, len(waiting))):
        gains = np.maximum(likeness - covered, 0) @ doubts
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
        covered = np.maximum(covered, likeness[chosen[-1]])
    return [waiting[row].key for row in chosen]


def with_audits(useful: Sequence[int], audits: Sequence[int], count: int) -> list[int]:
    """Gives every fourth place to an audit. They keep their order, and so stay a fair sample."""
    places = {key: AUDIT_EVERY * n for n, key in enumerate(audits)}
    free = (place for place in range(2 * count) if place % AUDIT_EVERY)
    places = dict(zip((key for key in useful if key not in places), free, strict=False)) | places
    return sorted(places, key=places.__getitem__)[:count]


def _votes_against(everyone: Sequence[Item], cosines: Array) -> Array:
    """Gives for each waiting answer the share of its neighbours that have another label.

    That stands in for its confidence, if it was answered before its job had any.
    """
    votes, waiting = np.exp(VOTE_SHARPNESS * (cosines - 1)), len(cosines)
    np.fill_diagonal(votes, 0)
    votes[:, waiting:] *= GRADED_VOTES
    labels = np.unique([one.label or "" for one in everyone], return_inverse=True)[1]
    shares: Array = (votes * (labels[:waiting, None] != labels)).sum(axis=1) / votes.sum(axis=1)
    return shares
