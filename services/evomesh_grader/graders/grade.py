"""Holds what a grader gives back."""

from pydantic import Field

from evomesh.data import Data
from evomesh.messages.work import FLAWED_CREDIT
from evomesh.task import Tokens


class Grade(Data):
    reward: float = Field(ge=0, le=1)
    # Why the reward is not 1. It may quote a test, so it is as secret as the key.
    detail: str = ""
    tokens: Tokens = Tokens()
    fields: dict[str, bool] = Field(default_factory=dict)  # of a JSON answer: whether each is right

    @property
    def credit(self) -> float:
        """Returns the reward that learning sees.

        One wrong field is a mistake, but less than two.
        """
        return self.reward if all(self.fields.values()) else FLAWED_CREDIT * self.reward
