"""What a method says about itself. A method overrides only what differs from this."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from typing import ClassVar

from evomesh.kinds.answers import read_answer
from evomesh.kinds.kind import AnswerKind

Sandbox = Callable[[str], Awaitable[str]]  # gives what code prints, or raises ValueError


class Method(ABC):
    """How an agent works a task, where that is not the way that the kind of answer asks for."""

    name: ClassVar[str]
    rank: ClassVar[int]  # its place in a list of methods
    needs_sandbox: ClassVar[bool] = False
    most_cases: ClassVar[int | None] = None  # in its prompt

    def suits(self, kind: AnswerKind) -> bool:
        """Tells whether it is worth trying unasked: on a problem with one short answer."""
        return kind.is_problem

    @abstractmethod
    def request(self, kind: AnswerKind) -> str:
        """Tells the model how to reply."""

    def is_followed_in(self, reply: str) -> bool:
        """Tells whether the reply is of this method, and not just a plain answer."""
        return True

    async def answer(self, reply: str, kind: AnswerKind, sandbox: Sandbox) -> str:
        """Gives the answer that a reply comes to, or raises ValueError."""
        return read_answer(reply, kind.form)
