"""What the HTTP API shows of a task, beyond its result."""

import time
from typing import Literal

from pydantic import ConfigDict, Field

from evomesh.data import Data
from evomesh.task import Result, Tokens, Turn


class TraceEntry(Data):
    time: float = Field(default_factory=time.time)
    kind: Literal["task", "team", "reply", "message", "remark", "tool"]
    agent: str | None = None
    to: str | None = None
    text: str
    tokens: Tokens | None = None


class FeedRequest(Data):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    after: str | None = Field(default=None, pattern=r"^[0-9]{0,16}$", description="A page's `next`")
    wait: float = Field(default=0, ge=0, le=3600, description="Seconds to wait for a result")
    limit: int = Field(default=1000, ge=1, le=1000)


class ResultPage(Data):
    results: tuple[Result, ...]  # oldest first
    next: str


class PromptView(Data):
    id: str
    prompt: str
    instruction: str | None
    earlier_turns: tuple[Turn, ...]
    choices: tuple[str, ...]
