"""The names of the user's own graders: Python entry points, and webhooks from the settings."""

from collections.abc import Collection, Mapping
from functools import cache
from importlib.metadata import EntryPoint, entry_points

from pydantic import ConfigDict, HttpUrl

from evomesh.data import Data
from evomesh.errors import UserError
from evomesh.job import JobDefinition
from evomesh.task import BUILT_IN_GRADERS, Task

ENTRY_POINTS = "evomesh.graders"


class Webhook(Data):
    model_config = ConfigDict(extra="forbid")

    url: HttpUrl
    api_key_env: str | None = None


@cache
def installed_graders() -> Mapping[str, EntryPoint]:
    """Lists the installed graders, without running any of their code."""
    return {entry.name: entry for entry in entry_points(group=ENTRY_POINTS)}


def own_graders(webhooks: Collection[str]) -> list[str]:
    names = dict.fromkeys([*webhooks, *installed_graders()])
    return [name for name in names if name not in BUILT_IN_GRADERS]


def check_graders(asked: Task | JobDefinition, webhooks: Collection[str]) -> None:
    """Refuses a grader or a check that is not there. A check must be one of the user's own."""
    if asked.check is None and asked.grader in (None, *BUILT_IN_GRADERS):
        return
    own = own_graders(webhooks)
    if asked.grader not in (None, *(known := [*BUILT_IN_GRADERS, *own])):
        raise UserError(f"grader: none is named {asked.grader!r:.80}; there are {', '.join(known)}")
    if asked.check not in (None, *own):
        listed = f"you have {', '.join(own)}" if own else "you have added none"
        raise UserError(f"check: none of your own graders is named {asked.check!r:.80}; {listed}")
