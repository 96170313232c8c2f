"""Notices when a model stops agreeing with memory, with other models or with references.

It costs no model call, and proves nothing, since a new subject lowers agreement too.
"""

from typing import NamedTuple

from cachetools import LRUCache

from evomesh.messages.monitoring import Agreement
from evomesh.stats.cusum import FAULTY_SUCCESS, Cusum

LEAST_AGREEMENTS = 2.5  # about three, as the record fades; with fewer, nothing is usual yet
LEAST_LEAD = 0.15  # over luck. Prose, for one, never agrees, and so shows nothing.
PAIRINGS = 20_000


class Pairing(NamedTuple):
    """One model at one tenant's tasks."""

    tenant: str
    model: str


class AgreementScreen:
    """A CUSUM test for each model, niche and source, against its own usual rate."""

    def __init__(self, ceiling: float) -> None:
        self._ceiling = ceiling  # so that a long fall is soon over once agreement is back
        self.tracks: LRUCache[Pairing, dict[tuple[str, str], Cusum]] = LRUCache(PAIRINGS)

    def hear(self, who: Pairing, niche: str, seen: Agreement) -> float:
        """Counts one comparison, and gives the score of its track."""
        track = self.tracks.setdefault(who, {}).setdefault((niche, seen.source), Cusum())
        usual, faulty = min(0.9, track.usual()), max(FAULTY_SUCCESS, seen.luck)
        is_telling = track.passes >= LEAST_AGREEMENTS and usual >= faulty + LEAST_LEAD
        track.hear(seen.agrees, usual, seen.luck)
        track.score = min(self._ceiling, track.score) if is_telling else 0
        if track.score == 0:
            track.accept()
        return track.score

    def is_calm(self, who: Pairing, source: str) -> bool:
        tracks = self.tracks.get(who, {})
        return not any(track.score for (_, of), track in tracks.items() if of == source)

    def start_over(self, who: Pairing) -> None:
        """Takes the fall for the new usual, once the model has shown that it is sound."""
        for track in self.tracks.get(who, {}).values():
            track.score = 0
            track.accept()

    def forget(self, model: str) -> None:
        """Drops the falls that this model's fault explains: its own, and others' against it."""
        for who, tracks in self.tracks.items():
            for (_, source), track in tracks.items():
                if who.model == model or source == "models":
                    track.score, track.pending = 0, (0, 0)
