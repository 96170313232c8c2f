"""What is kept of an answer, and how feedback changes it."""

from evomesh.answers.spec.key import AnswerKey
from evomesh.data import Data
from evomesh.messages.learning import Verdict
from evomesh.messages.work import Answered


class Dossier(Data):
    """All that is known of one answer. It is kept, since feedback may come days later."""

    answered: Answered
    own_key: AnswerKey | None  # the one that came with the task
    place: int | None = None  # without one: its number among such answers in its niche
    feedback: Verdict | None = None  # the latest, which replaces all before it
    revision: int = 0
    stuck: bool = False  # the grader could not do its work on this revision

    @property
    def answer_key(self) -> AnswerKey | None:
        return (self.feedback and self.feedback.answer_key) or self.own_key

    @property
    def reward(self) -> float | None:
        """The user's word, which outranks the key's."""
        return self.feedback.reward if self.feedback else None

    @property
    def comment(self) -> str:
        return (self.feedback and self.feedback.comment) or ""


def revise(dossier: Dossier, verdict: Verdict) -> Dossier:
    """Only feedback that says something new makes a new revision."""
    old = dossier.feedback
    feedback = verdict if replaces(verdict, dossier) else old
    is_same = feedback is old or (old is not None and verdict.replace(given=old.given) == old)
    revision = dossier.revision + (dossier.stuck or not is_same)
    return dossier.replace(feedback=feedback, revision=revision, stuck=False)


def replaces(verdict: Verdict, dossier: Dossier) -> bool:
    old = dossier.feedback
    if verdict.asks_for_regrade:
        return False
    if old is None:
        return not (verdict.silent and dossier.own_key)
    if verdict.silent != old.silent:
        return old.silent
    if old.frozen and verdict.rollbacks > old.rollbacks:  # the old one may never be thawed
        return True
    # Replicas may take two pieces out of order.
    return (verdict.given, not verdict.frozen) >= (old.given, not old.frozen)
