"""A graded task of extraction, field by field."""

from collections.abc import Mapping
from dataclasses import dataclass

from pydantic import JsonValue

from evomesh.answers.compare.fields import FieldPath, field_name
from evomesh.answers.spec.checks import FieldCheck, values_in
from evomesh.messages.work import Teamwork

Values = Mapping[FieldPath, JsonValue]


@dataclass(frozen=True)
class TeamValues:
    answer: Values
    votes: tuple[tuple[str, Values], ...]  # each member's model and own answer


@dataclass(frozen=True)
class Extraction:
    text: str
    truth: Values  # the fields whose right values are known
    team: TeamValues | None = None  # None: no model was asked
    right: bool = True  # the answer that was returned
    fair: bool = True  # it would have been graded whether it was right or wrong
    time: float = 0

    def lacks_object_of(self, path: FieldPath) -> bool:
        """Tells whether the object around a field is itself one value here, such as null."""
        return any(path[:depth] in self.truth for depth in range(1, len(path)))

    def breaks(self, check: FieldCheck) -> bool:
        return check.complaint(self.truth.get(check.path), self.text) is not None


def checked_values(label: str | None, graded: Mapping[str, bool]) -> Values:
    """Gives a case's right values, without those that it took from an answer unchecked."""
    values = values_in(label)
    return {path: v for path, v in values.items() if not graded or field_name(path) in graded}


def team_values(work: Teamwork, answer: str | None) -> TeamValues | None:
    if not (values := values_in(answer)) or not work.attempts:
        return None
    # Members whose calls were identical count as one.
    heard = {own.witness or member: own for member, own in work.attempts.items() if own.answer}
    return TeamValues(values, tuple((own.model, values_in(own.answer)) for own in heard.values()))
