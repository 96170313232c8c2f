"""What a task's `check` says of an answer."""

from typing import Self

from evomesh.data import Data

FAILED = "Its answer fails its check."
UNCHECKED = "Its answer could not be checked."


def without_words(review_reason: str | None) -> str | None:
    """Drops what a check said of an answer, which may quote it."""
    for opening in (FAILED, UNCHECKED):
        review_reason = review_reason and "".join(review_reason.partition(opening)[:2])
    return review_reason


class CheckResult(Data):
    passed: bool | None = None  # None: the check is broken or slow, and `detail` says how
    detail: str = ""
    value: str | None = None  # a digest of what the answer comes to, such as a query's rows
    may_keep: bool = True  # False: `detail` may quote a tool's result

    @property
    def failed(self) -> bool:
        return self.passed is False

    @property
    def kept(self) -> Self:
        """Gives what may be stored."""
        return self if self.may_keep else self.replace(detail="")

    @property
    def objection(self) -> str | None:
        """Says why the answer cannot be trusted, if it cannot."""
        opening = FAILED if self.failed else UNCHECKED
        return None if self.passed else f"{opening} {self.kept.detail}".strip()


class CheckRequest(Data):
    check: str
    id: str
    prompt: str
    instruction: str | None
    niche: str
    answer: str
