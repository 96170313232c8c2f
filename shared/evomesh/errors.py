"""The failures that every part of evomesh tells apart from a bug."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import ValidationError


class UserError(Exception):
    """Something the user can put right. The message is one sentence, shown as it is."""


class Forbidden(UserError):
    """The credential is known, but does not allow this."""


class NotFound(UserError):
    """Nothing has this id."""


class Conflict(UserError):
    """This id already belongs to a different task."""


class TooLarge(UserError):
    """The input is past a stated limit."""


class AtLimit(UserError):
    """The task is sound, but the pool takes no more for now."""


class QueueFull(AtLimit):
    pass


class DaySpent(AtLimit):
    pass


class DiskFull(AtLimit):
    pass


class Unavailable(Exception):
    """Another part of the system is not there yet. The same work will succeed later."""


class NoAnswer(Unavailable):
    """A service did not reply to a request."""


class Unconfirmed(NoAnswer):
    """The request may have reached it, and so may have been carried out."""

    def of_task(self, task_id: str | None) -> "Unconfirmed":
        if task_id is None:
            return Unconfirmed(f"{self} The task may have been accepted.")
        return Unconfirmed(
            f"{self} Task {task_id} may have been accepted: to be sure of one run, send it again "
            "with that id."
        )


class RemoteError(Exception):
    """Another service failed on this request. It is no outage, since waiting may never help."""


# The gateway answers with these, and the client raises them again. Any other UserError is 422.
HTTP_STATUSES: dict[type[UserError], int] = {
    DaySpent: 402,
    Forbidden: 403,
    NotFound: 404,
    Conflict: 409,
    TooLarge: 413,
    QueueFull: 429,
    DiskFull: 507,
}


def explain(error: ValidationError) -> str:
    """Names each bad field and what is wrong with it, without repeating its value."""
    return explain_problems(error.errors(include_input=False))


def explain_problems(found: Sequence[Mapping[str, Any]]) -> str:
    problems = []
    for problem in found[:5]:
        field = ".".join(str(part) for part in problem["loc"])
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            message = "unknown field"
        problems.append(f"{field}: {message}" if field else message)
    return "; ".join(problems)
