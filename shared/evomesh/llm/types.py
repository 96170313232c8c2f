"""What goes to a model, what comes back, and whose fault a failure is."""

from typing import Literal

from pydantic import JsonValue

from evomesh.data import Data
from evomesh.task import Tokens
from evomesh.tools import ToolCall


class Thought(Data):
    """What came with a tool call, unread, which its server wants back with the result."""

    of_call: dict[str, JsonValue]
    of_turn: dict[str, JsonValue] | None  # None: it was made in one turn with the call before it


class Message(Data):
    role: Literal["system", "user", "assistant", "tool"]
    content: str
    # Memory, lookups or teammates' words, which alone are cut when the prompt is too long.
    optional: bool = False
    call: ToolCall | None = None  # the call whose result a tool's message holds
    thought: Thought | None = None  # behind that call
    name: str | None = None  # the speaker's
    movable: bool = False  # a system message that may leave the system turn, so that it is cached
    conversation: str = ""  # on a task's prompt: a digest of whose it is, and of all that it says
    about: dict[str, str] | None = None  # likewise: its id and more, for an outside agent


class Call(Data):
    """One paid call, whether or not its reply was of use. The reply holds no reasoning."""

    reply: str
    tokens: Tokens
    seconds: float


class ModelError(Exception):
    """The model gave no answer. The message is one sentence, and never holds a key."""


class EndpointError(ModelError):
    """The endpoint or its settings are at fault, so no agent is to blame."""


class OutageError(EndpointError):
    """The endpoint is down or busy, and the same call may succeed later."""


class ReplyError(ModelError):
    """The endpoint works, but this prompt got no usable reply."""


class ChangeError(ReplyError):
    """An outside agent that may change the world was not asked, or its outcome is unknown."""


class CutOff(ReplyError):
    """The reply ran out of tokens, after `partial`."""

    def __init__(self, message: str, partial: str = "") -> None:
        super().__init__(message)
        self.partial = partial
