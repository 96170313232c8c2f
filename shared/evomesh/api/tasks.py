"""What the HTTP API shows of a task, beyond its result."""

import time
from typing import Literal

from pydantic import Field

from evomesh.data import Data
from evomesh.task import Tokens, Turn


class TraceEntry(Data):
    time: float = Field(default_factory=time.time)
    kind: Literal["task", "team", "reply", "message", "remark", "tool"]
    agent: str | None = None
    to: str | None = None
    text: str
    tokens: Tokens | None = None


class PromptView(Data):
    id: str
    prompt: str
    instruction: str | None
    earlier_turns: tuple[Turn, ...]
    choices: tuple[str, ...]
