"""An answer's parts, and which of them hold labels. A label is an answer with one part."""

from collections.abc import Mapping
from dataclasses import dataclass

from pydantic import JsonValue

from evomesh.answers.compare.fields import FieldPath, field_name
from evomesh.answers.spec.form import AnswerForm
from evomesh.kinds.registry import kind_of

Values = Mapping[FieldPath, JsonValue]


@dataclass(frozen=True)
class LabelPart:
    """A part whose value is one of a list of choices, or with `several` a set of them."""

    path: FieldPath
    choices: tuple[JsonValue, ...]
    several: bool = False

    @property
    def size(self) -> int:
        """Gives the number of its values. Of sets, only the small ones are likely."""
        return (
            min(2 ** len(self.choices), len(self.choices) ** 2)
            if self.several
            else len(self.choices)
        )

    def labels(self, value: JsonValue) -> list[JsonValue]:
        return value if isinstance(value, list) else [value]

    def admits(self, value: JsonValue) -> bool:
        is_shaped = isinstance(value, list) == self.several
        return is_shaped and all(one in self.choices for one in self.labels(value))

    def spoken(self, choice: JsonValue) -> str:
        """Puts a choice into words."""
        if choice is None or isinstance(choice, bool):
            choice = f"{'' if choice else 'not '}{field_name(self.path) or 'true'}"
        return str(choice).replace("_", " ")


def label_parts(form: AnswerForm) -> dict[FieldPath, LabelPart]:
    return {
        part.path: LabelPart(part.path, part.values, part.several)
        for part in kind_of(form).parts
        if part.values and not any(isinstance(one, dict | list) for one in part.values)
    }


def values_of(answer: str | None, form: AnswerForm) -> Values:
    """Splits an answer into its parts, without any that should hold a label and does not."""
    values, labels = {} if answer is None else kind_of(form).split(answer), label_parts(form)
    return {
        path: value
        for path, value in values.items()
        if path not in labels or labels[path].admits(value) or (path and value is None)
    }
