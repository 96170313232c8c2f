"""Memory's name for the services' batches."""

from evomesh.runtime.batching import MOST_IN_BATCH, Batcher

__all__ = ["MOST_IN_BATCH", "Batcher"]
