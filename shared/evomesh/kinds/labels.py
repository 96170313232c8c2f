"""A set of labels: a JSON list of unique items, each one of a few texts."""

from functools import cached_property

from evomesh.answers.spec.form import AnswerForm
from evomesh.kinds.object import Object


class LabelSet(Object):
    rank = 30

    @classmethod
    def suits(cls, form: AnswerForm) -> bool:
        schema = form.json_schema or {}
        is_set = schema.get("type") == "array" and bool(schema.get("uniqueItems"))
        return is_set and super().suits(form) and bool(cls(form).labels)

    @cached_property
    def labels(self) -> tuple[str, ...]:
        values = [value for part in self.parts for value in part.values]
        return tuple(map(str, values)) if all(isinstance(one, str) for one in values) else ()


KIND = LabelSet
