"""What the pool has decided to spend on one task."""

from typing import Literal

from pydantic import Field

from evomesh.data import Data

Aid = Literal["examples", "lessons"]  # only stored plans name lessons, which have their own trials
AIDS: tuple[Aid, ...] = ("examples",)


def way_tag(model: str, method: str | None) -> str:
    """Joins a model's tag and a method. The kind of answer's own method goes unnamed."""
    return f"{model}+{method}" if method else model


def model_of(way: str) -> str:
    return way.partition("+")[0]


class Plan(Data):
    """One task's plan. The default withholds nothing, and leaves every choice open."""

    # Where a cascade stops, and its members' places, the likeliest to be right first. A key has,
    # for each answer so far, the place of the first like it: "010" if the third is as the first.
    stops: dict[str, tuple[int, ...]] = Field(default_factory=dict)
    models: tuple[str, ...] = ()  # each member's `way_tag`, which changes when the model does
    structures: tuple[str, ...] = ()  # those that LeadLearn may choose among
    aids: tuple[Aid, ...] = AIDS  # what memory adds to the members' prompts
    # In a trial, the members after the anchor are controls: each differs from it in one aid.
    controls: tuple[Aid, ...] = ()

    def aids_at(self, place: int) -> frozenset[Aid]:
        """Gives what the member at this place in the team is shown."""
        return frozenset(self.aids) ^ frozenset(self.controls[place - 1 : place] if place else ())

    def method_at(self, place: int) -> str | None:
        """Names the method of the member at this place, unless it is the kind of answer's own."""
        return "".join(self.models[place : place + 1]).partition("+")[2] or None

    def without_controls(self, team: tuple[str, ...]) -> tuple[str, ...]:
        """Gives the members whose answers say something of them. A control's is an experiment."""
        return team[:1] if self.controls else team
