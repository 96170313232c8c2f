"""The names of the user's own graders: Python entry points, and webhooks from the settings."""

from collections.abc import Collection, Mapping
from functools import cache
from importlib.metadata import EntryPoint, entry_points

from pydantic import ConfigDict, HttpUrl

from evomesh.data import Data
from evomesh.errors import UserError
from evomesh.task import BUILT_IN_GRADERS

ENTRY_POINTS = "evomesh.graders"


class Webhook(Data):
    model_config = ConfigDict(extra="forbid")

    url: HttpUrl
    api_key_env: str | None = None


@cache
def installed_graders() -> Mapping[str, EntryPoint]:
    """Lists the installed graders, without running any of their code."""
    return {entry.name: entry for entry in entry_points(group=ENTRY_POINTS)}


def check_grader(name: str | None, webhooks: Collection[str]) -> None:
    if name is None or name in BUILT_IN_GRADERS:
        return
    known = dict.fromkeys([*BUILT_IN_GRADERS, *webhooks, *installed_graders()])
    if name not in known:
        raise UserError(f"grader: none is named {name!r:.80}; there are {', '.join(known)}")
