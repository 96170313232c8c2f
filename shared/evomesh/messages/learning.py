"""The messages by which the pool learns from a graded task."""

import time

from pydantic import Field

from evomesh.answers.spec.key import AnswerKey
from evomesh.data import Data
from evomesh.messages.work import Answered, Team
from evomesh.records import Lesson, Vector


class Verdict(Data):
    """Feedback that the gateway has checked. With no reward and no key, it asks for a regrade."""

    task_id: str
    reward: float | None = None
    answer_key: AnswerKey | None = None
    comment: str | None = None
    tags: tuple[str, ...] = ()
    given: float = Field(default_factory=time.time)
    silent: bool = False  # no correction came in time, which any real feedback outranks
    frozen: bool = False  # it is graded now, and comes again to be learned from after the thaw
    rollbacks: int = 0  # how many the pool has had: feedback that one undid can be given again

    @property
    def asks_for_regrade(self) -> bool:
        return self.reward is None and self.answer_key is None


class Graded(Data):
    """Sent once the answer is final, so it may carry the right one."""

    answered: Answered
    revision: int = 0  # each piece of feedback that changes the grade counts it up
    reward: float
    own_rewards: dict[str, float]
    recall_reward: float | None = None
    had_key: bool = True
    correction: str | None = None  # a right answer, if one is known
    critique: str = ""  # the failing test, the judge's reason or the user's comment
    commented: bool = False  # the critique holds a user's words, which are for every agent
    first: bool = True  # no earlier grade of this task has been learned from
    worked: bool = False
    counts: bool = True  # it is part of a fair sample, so it may go into means of rewards
    teaches: bool = True  # False when it comes a second time, only to be counted
    frozen: bool = False  # faults are looked for in it, and nothing is learned

    @property
    def key(self) -> str:
        return f"{self.answered.spec.key}:{self.revision}:{self.counts:d}{self.teaches:d}"

    @property
    def rewards(self) -> dict[str, float]:
        """Each member that was heard: what its own answer earned, or else the team's."""
        heard = [member for member in self.answered.team if member not in self.answered.unheard]
        return {member: self.own_rewards.get(member, self.reward) for member in heard}


class Teaching(Data):
    """All that a task adds to memory: its team's experiences, and lessons for others."""

    graded: Graded
    lessons: tuple[Lesson, ...] = ()
    recipients: Team = ()
    late: bool = False  # a dream's lessons, which follow the task's first teaching


class Covered(Data):
    covered: bool


class FaultyAgent(Data):
    """An agent that has been found faulty."""

    agent: str
    since: float = 0


class Texts(Data):
    texts: tuple[str, ...]


class Vectors(Data):
    vectors: tuple[Vector, ...]


class LessonRef(Data):
    id: str


class Lessons(Data):
    lessons: tuple[Lesson, ...]
