"""What an agent asks of a tool server, and the record of the calls that change the world."""

from typing import Literal

from pydantic import JsonValue

from evomesh.data import Data
from evomesh.tools import ToolCall

Outcome = Literal["succeeded", "reported an error", "unknown"]


class ListedTool(Data):
    """A tool under its server's name for it, which a model may not accept."""

    name: str
    description: str = ""
    parameters: dict[str, JsonValue]
    read_only: bool


class ToolRequest(Data):
    """A call, or with none a request for the server's tools. It is sent again until answered."""

    id: str
    tenant: str
    niche: str
    task: str
    run: int
    session: str = ""  # one try at the task
    call: ToolCall | None = None
    may_change: bool = False  # its agent works alone, so cannot be outvoted
    asked: frozenset[str] = frozenset()  # the `full_name` of each tool that it has called so far


class ToolReply(Data):
    id: str
    tools: tuple[ListedTool, ...] = ()
    text: str = ""  # the result, for the model to read
    failure: str | None = None  # why there is none, which is no agent's fault


class Intent(Data):
    """A call that may have changed the world. It is stored before the call is made."""

    id: str
    session: str
    tool: str | None  # its `full_name`; None: any, by the pool that a backup was made of
    time: float
    outcome: Outcome = "unknown"

    @property
    def account(self) -> str:
        """Says what is known of it."""
        if self.tool is None:
            return (
                "The task was restored from a backup, so whether it has already made a change is "
                "unknown; it makes none under this id."
            )
        end = "whose outcome is unknown" if self.outcome == "unknown" else f"which {self.outcome}"
        return f"The task made a call of {self.tool}, {end}; it is not repeated."


class Intention(Data):
    """A request for leave to make a change."""

    tenant: str
    task: str
    run: int
    intent: Intent
    asked: frozenset[str]  # as in `ToolRequest`


class Permit(Data):
    granted: bool
    earlier: tuple[Intent, ...]  # of any run of the task


def full_name(server: str, tool: str) -> str:
    return f"{tool} on {server}"
