"""What memory made of a task and its answer before any grade was known."""

from typing import Literal

from pydantic import Field

from evomesh.answers.spec.labels import Labels
from evomesh.data import Data
from evomesh.task import Alternative, Result

Doubt = Literal["negation", "amount", "boilerplate", "language", "changed", "lesson", "unlike"]


class Candidate(Data):
    """An answer, with its scores. Each is about 1 for a clear case, and 0 for a wrong answer."""

    labels: Labels
    kernel: float  # from the nearest cases
    echo: float  # from those and the models' ungraded answers
    linear: float  # from all the cases
    closeness: float  # how much less like the task its nearest case is than the very nearest
    repeats: bool = False  # a case with the very same text has this answer


class Guess(Data):
    known: int = 0  # how many cases the job had
    nearest: float = 0  # the nearest case's cosine
    is_foreign: bool = False  # the task lies outside the job's subject
    candidates: tuple[Candidate, ...] = ()
    doubt: Doubt | None = None  # why memory stands down


class Assessment(Data):
    guess: Guess = Guess()
    backers: tuple[str, ...] = ()  # the members whose own answers are the same as the team's
    overruled: str | None = None  # the team's answer, if memory's took its place
    # The rest goes into the result.
    confidence: float | None = None
    needs_review: bool = True
    review_reason: str | None = None
    audit: bool = False
    alternatives: tuple[Alternative, ...] = ()
    field_confidence: dict[str, float] = Field(default_factory=dict)
    cases: tuple[str, ...] = ()

    def into(self, result: Result) -> Result:
        shared = Assessment.model_fields.keys() & Result.model_fields.keys()
        return result.replace(**{name: getattr(self, name) for name in shared})
