"""Holds what an answer is graded against. Until the answer is final, only the grader reads it."""

from evomesh.data import Data
from evomesh.task import BUILT_IN_GRADERS, GraderName


class AnswerKey(Data):
    grader: GraderName
    references: tuple[str, ...] = ()
    tests: tuple[str, ...] = ()
    unchecked: tuple[str, ...] = ()  # fields of free text that only the team's answer gave

    @property
    def is_custom(self) -> bool:
        """Tells whether the grader is the user's, which alone knows what its references mean."""
        return self.grader not in BUILT_IN_GRADERS
