"""Holds what a grader gives back."""

from typing import Self

from pydantic import Field

from evomesh.data import Data
from evomesh.task import Tokens

FLAWED_CREDIT = 0.5  # learning sees this share of the reward of an answer with a wrong field


class Grade(Data):
    reward: float = Field(ge=0, le=1)
    # Why the reward is not 1. It may quote a test, so it is as secret as the key.
    detail: str = ""
    tokens: Tokens = Tokens()
    fields: dict[str, bool] = Field(default_factory=dict)  # of a JSON answer: whether each is right

    @classmethod
    def whole(cls, right: bool, why_not: str) -> Self:
        """Gives all or nothing."""
        return cls(reward=1) if right else cls(reward=0, detail=why_not)

    @property
    def credit(self) -> float:
        """Returns the reward that learning sees.

        One wrong field is a mistake, but less than two.
        """
        return self.reward if all(self.fields.values()) else FLAWED_CREDIT * self.reward
