"""The base of every message and record."""

from typing import Self

from pydantic import BaseModel, ConfigDict


class Data(BaseModel):
    """An immutable value, which is the same on the wire as in the public contract."""

    model_config = ConfigDict(
        frozen=True, validate_by_name=True, serialize_by_alias=True, defer_build=True
    )

    def replace(self, **changes: object) -> Self:
        return self.model_copy(update=changes)
