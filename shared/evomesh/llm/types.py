"""What goes to a model, what comes back, and whose fault a failure is."""

from typing import Literal

from evomesh.data import Data
from evomesh.task import Tokens
from evomesh.tools import ToolCall


class Message(Data):
    role: Literal["system", "user", "assistant", "tool"]
    content: str
    # Memory, lookups or teammates' words, which alone are cut when the prompt is too long.
    optional: bool = False
    call: ToolCall | None = None  # the call whose result a tool's message holds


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


class CutOff(ReplyError):
    """The reply ran out of tokens, after `partial`."""

    def __init__(self, message: str, partial: str = "") -> None:
        super().__init__(message)
        self.partial = partial
