"""What the HTTP API shows and takes for freezes, snapshots and `forget`."""

from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from evomesh.data import Data
from evomesh.task import ID_PATTERN, Label

SnapshotKind = Literal["scheduled", "manual", "undo"]


class Freeze(Data):
    frozen: bool
    feedback: int  # pieces that wait for the thaw, or that this thaw has passed on


class NewSnapshot(Data):
    model_config = ConfigDict(extra="forbid")

    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")] | None = None


class Snapshot(Data):
    name: str
    kind: SnapshotKind
    time: float
    size: int  # in bytes; it refers to the cases, and holds no copy of them


class Rollback(Data):
    restored: Snapshot
    undo: Snapshot  # of the pool just before


class ToForget(Data):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    ids: tuple[Annotated[str, Field(pattern=ID_PATTERN)], ...] = ()
    tags: tuple[Label, ...] = ()
    users: tuple[Annotated[str, Field(min_length=1, max_length=256)], ...] = ()

    @model_validator(mode="after")
    def _names_something(self) -> Self:
        if not (self.ids or self.tags or self.users):
            raise ValueError("name a task's id, a tag or a user")
        return self


class Forgotten(Data):
    tasks: tuple[str, ...]  # those of which something was found
    done: bool  # False: work in flight has yet to end, and the stores' files to be cleared
    # How many other tasks lost their answers, which quoted these.
    erased_answers: int = Field(default=0, exclude_if=lambda count: not count)
    # The ids, tags and users that matched nothing.
    unmatched: tuple[str, ...] = Field(default=(), exclude_if=lambda names: not names)


class BatchRollback(Data):
    undone: int  # grades
    undo: Snapshot  # of the pool just before
