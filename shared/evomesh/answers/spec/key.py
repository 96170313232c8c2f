"""What an answer is graded against. Until the answer is final, only the grader may read it."""

from evomesh.data import Data
from evomesh.task import BUILT_IN_GRADERS, GraderName


class AnswerKey(Data):
    grader: GraderName
    references: tuple[str, ...] = ()
    tests: tuple[str, ...] = ()
    unchecked: tuple[str, ...] = ()  # fields of free text that only the team's answer gave

    @property
    def is_custom(self) -> bool:
        """The user's own grader. What its references mean is for it alone to know."""
        return self.grader not in BUILT_IN_GRADERS
