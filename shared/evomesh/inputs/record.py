"""Holds what a file's format yields for each row, before it is read as a task."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from evomesh.inputs.labels import Labels


@dataclass(frozen=True)
class InputRecord:
    line: int
    values: Mapping[str, object]  # by column, named as in the file
    from_table: bool = False  # every value is text, even one that stands for a list
    separator: str | None = None  # of CSV and its kin, which hints at the decimal mark
    labels: Mapping[str, Labels] = field(default_factory=dict)  # the columns that hold several
    stated: Mapping[str, object] = field(default_factory=dict)  # fields that outrank the columns


@dataclass(frozen=True)
class BadLine:
    line: int
    problem: str
