"""What memory made of a task and its answer before any grade was known."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from pydantic import Field, JsonValue, model_validator

from evomesh.answers.compare.fields import FieldPath
from evomesh.data import Data
from evomesh.task import Alternative, Result

Doubt = Literal[
    "unlike", "thin", "mixed", "negation", "amount", "changed", "lesson", "unusable",
    "boilerplate", "language",  # only in stored guesses
]  # fmt: skip
WHOLE: FieldPath = ()  # the one part of an answer that has no fields


class Candidate(Data):
    value: JsonValue
    signals: dict[str, float]  # whatever speaks for it or against it, such as a score


class Proposal(Data):
    """One learner's candidates for one part of an answer."""

    learner: str
    part: FieldPath = WHOLE
    candidates: tuple[Candidate, ...] = Field(min_length=1)
    # Words of the text that may make its likeliest value a longer one, or be another.
    rivals: tuple[str, ...] = ()
    rest: dict[str, float] = Field(default_factory=dict)  # the signals of any other value
    # The share of those that the text has, where one is right.
    rest_in_text: float = Field(default=1, exclude_if=lambda share: share == 1)
    doubt: Doubt | None = None  # why a model must be asked
    hints: tuple[JsonValue, ...] = ()  # the labels that the doubt points to
    lesson: str | None = None  # the uid of the program that made it
    is_proven: bool = False  # that program's own record is enough to answer by
    # The only labels that are worth showing to a model.
    shortlist: tuple[JsonValue, ...] = Field(default=(), exclude=True)


class Guess(Data):
    known: int = 0  # how many cases the job had
    nearest: float = 0  # the nearest case's cosine
    is_foreign: bool = False  # the task lies outside the job's subject
    proposals: tuple[Proposal, ...] = ()
    is_complete: bool = False  # they cover every part of the answer

    @property
    def parts(self) -> list[FieldPath]:
        return list(dict.fromkeys(one.part for one in self.proposals))

    @property
    def doubt(self) -> Doubt | None:
        return next((one.doubt for one in self.proposals if one.doubt), None)

    def doubt_of(self, part: FieldPath) -> Doubt | None:
        return next((one.doubt for one in self.proposals if one.doubt and one.part == part), None)

    def doubting(self, hints: Mapping[FieldPath, Sequence[JsonValue]], doubt: Doubt) -> "Guess":
        found = (
            one.replace(doubt=doubt, hints=tuple(hints[one.part])) if one.part in hints else one
            for one in self.proposals
        )
        return self.replace(proposals=tuple(found))

    def by(self, learner: str) -> list[Proposal]:
        return [one for one in self.proposals if one.learner == learner]

    @model_validator(mode="before")
    @classmethod
    def _from_format_3(cls, stored: Any) -> Any:
        """Reads a stored guess of format 3, which held only the classifier's labels."""
        if not (isinstance(stored, dict) and (old := stored.get("candidates"))):
            return stored
        are_sets = any(len(one["labels"]) != 1 for one in old)  # they always differed in size
        candidates = [
            Candidate(
                value=one["labels"] if are_sets else one["labels"][0],
                signals={"pseudo_labels": one["echo"]}
                | {k: float(one.get(k, 0)) for k in ("kernel", "linear", "closeness", "repeats")},
            )
            for one in old
        ]
        proposal = Proposal(
            learner="classifier",
            candidates=tuple(candidates),
            rest={"other": 1, "distance": 1 - stored.get("nearest", 0)},
            doubt=stored.get("doubt"),
        )
        return stored | {"proposals": (proposal,), "is_complete": True}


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
