"""What memory gives a team to start from."""

from pydantic import Field

from evomesh.answers.spec.checks import FieldCheck
from evomesh.api.lessons import Case
from evomesh.data import Data
from evomesh.messages.assessment import Guess


class PromptMemory(Data):
    """What one agent's prompt holds of the past."""

    persona: str = ""
    advice: tuple[str, ...] = ()
    cases: tuple[Case, ...] = ()  # the nearest first
    shortlist: tuple[str, ...] = ()  # the choices to list, if not all
    checks: tuple[FieldCheck, ...] = ()  # what its answer is held to
    as_examples: bool = True  # a case may be shown as earlier turns, just as a task is
    lessons: tuple[str, ...] = ()  # the ids behind the advice and the cases
    sources: tuple[str, ...] = ()  # the cases that the persona was written from

    @property
    def uids(self) -> set[str]:
        """Gives all that it came from. A lesson's id is its kind's initial, and its uid."""
        return {*self.sources, *(lesson[1:] for lesson in self.lessons)}


class Briefing(Data):
    """What memory attaches to a task as it admits it, before the team is known."""

    guess: Guess = Guess()
    by_examples: dict[bool, PromptMemory] = Field(default_factory=dict)  # with them, and without
    personal: frozenset[str] = frozenset()  # agents who have lessons or answers of their own to see
    has_more: bool = False  # there are further cases, for a team's later members
    methods: dict[str, str] = Field(default_factory=dict)  # by model: the one that tuning chose

    @property
    def has_cases(self) -> bool:
        return any(memory.cases for memory in self.by_examples.values())
