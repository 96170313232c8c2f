"""What becomes of an answer whose agents were found to be giving wrong ones."""

from typing import TypeVar

from evomesh.messages.assessment import Assessment
from evomesh.messages.work import Team, Teamwork
from evomesh.task import Result

T = TypeVar("T", Assessment, Result)


def answered_by(work: Teamwork) -> Team:
    """Gives the members whose word the answer is.

    There are none if memory put its own choice in their place. Of a JSON answer it may have
    replaced only some fields.
    """
    assessment = work.assessment or Assessment()
    if assessment.overruled and assessment.guess.candidates:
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
