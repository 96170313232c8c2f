"""Turns the labels that a file gives a row, out of a list of its own, into a task's fields."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from evomesh.answers.spec.schemas import misfit
from evomesh.errors import UserError
from evomesh.inputs.layout import listed


@dataclass(frozen=True)
class Labels:
    """All of a row's labels hold at once. As a plain list, any one of them would be right."""

    given: Sequence[object]
    names: tuple[str, ...]  # of all that it could have had
    several: bool  # a row of this file may have none, or more than one
    is_set: bool = True  # not so a label for each word

    def as_fields(self, flags: Mapping[str, Any], source: str) -> dict[str, object]:
        """Gives the reference, and the form of the answer unless the `flags` give one."""
        schema = flags.get("schema")
        if self.several and not (schema or flags.get("choices")):
            items = {"type": "string"} | ({"enum": list(self.names)} if self.names else {})
            schema = {"type": "array", "items": items, "uniqueItems": self.is_set}
            return {"reference": list(self.given), "schema": schema}
        if schema and "properties" not in schema and not misfit([], schema | {"minItems": 0}):
            return {"reference": list(self.given)}
        if len(self.given) > 1:
            raise UserError(
                f"{source} gives {listed(map(str, self.given))} at once; leave out --choices, "
                "or pass a --schema of an array with uniqueItems"
            )
        has_form = schema or flags.get("choices") or len(self.names) < 2
        return {"reference": next(iter(self.given), None)} | (
            {} if has_form else {"choices": list(self.names)}
        )
