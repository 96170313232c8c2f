"""A model's usual rate of success, which a fall that is still unexplained does not lower."""

from dataclasses import dataclass

from evomesh.messages.work import TaskSpec
from evomesh.storage.tables import niche_key
from evomesh.text import sha256_hex

MEMORY = 0.98  # what is left of it after each further outcome


def niche_digest(spec: TaskSpec) -> str:
    """Stands for the task's niche in what is stored, since a niche's name may be personal."""
    return sha256_hex(niche_key(spec.tenant, spec.niche))[:16]


@dataclass
class Baseline:
    passes: float = 0
    losses: float = 0
    pending: tuple[int, int] = (0, 0)  # the passes and losses since the model was last known sound

    def usual(self, prior: float = 0, weight: float = 1) -> float:
        return (self.passes + weight * prior) / (self.passes + self.losses + weight)

    def note(self, passes: int, losses: int) -> None:
        self.pending = (self.pending[0] + passes, self.pending[1] + losses)

    def accept(self) -> None:
        """Takes in what is pending, since the model has turned out to be sound."""
        (passes, losses), kept = self.pending, MEMORY ** sum(self.pending)
        self.passes, self.losses = kept * self.passes + passes, kept * self.losses + losses
        self.pending = (0, 0)
