"""What becomes of an answer that is found wrong, or whose agents are."""

from collections.abc import Mapping
from typing import TypeVar

from evomesh.api.reports import UNPROVEN
from evomesh.messages.assessment import WHOLE, Assessment
from evomesh.messages.work import PASSING_REWARD, Team, Teamwork
from evomesh.task import Result

T = TypeVar("T", Assessment, Result)
GRADED_WRONG = "Its grade says that it is wrong."


def with_grade(result: Result, reward: float | None, fields: Mapping[str, bool]) -> Result:
    """Shows a grade, or that there is none. While it says wrong, the answer is not trusted.

    The confidence stays what was expected before the grade, so that the two can be compared.
    """
    graded = result.replace(reward=reward, fields=dict(fields))
    if not was_trusted(result):
        return graded
    is_wrong = reward is not None and graded.score < PASSING_REWARD
    return graded.replace(needs_review=is_wrong, review_reason=GRADED_WRONG if is_wrong else None)


def was_trusted(result: Result) -> bool:
    """Tells whether it would need no review if it had not been graded."""
    return not result.needs_review or result.review_reason == GRADED_WRONG


def is_suspect(result: Result) -> bool:
    """Tells whether something speaks against this very answer, and not only its job's record."""
    return bool(result.review_reason and not UNPROVEN.fullmatch(result.review_reason))


def answered_by(work: Teamwork) -> Team:
    """Gives the members whose word the answer is.

    There are none if memory put its own choice in their place. Of a JSON answer it may have
    replaced only some fields.
    """
    assessment = work.assessment or Assessment()
    if assessment.overruled and WHOLE in assessment.guess.parts:
        return ()
    return assessment.backers or tuple(one for one in work.team if one not in work.unheard)


def cut_reason(agent: str) -> str:
    return f"Its agent {agent} was cut off for wrong answers."


def distrusted(verdict: T, reason: str, accuracy: float | None = None) -> T:
    """Marks it for review. Its confidence falls to `accuracy`, or is unknown without one."""
    marked = verdict.replace(needs_review=True, review_reason=reason)
    if accuracy is None:
        return marked.replace(confidence=None, field_confidence={})
    return marked.replace(
        confidence=accuracy if verdict.confidence is None else min(verdict.confidence, accuracy),
        field_confidence={name: min(p, accuracy) for name, p in verdict.field_confidence.items()},
    )
