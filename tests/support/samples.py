"""Small messages for tests of the pure rules."""

from evomesh.answers.spec.form import AnswerForm
from evomesh.messages.learning import Graded
from evomesh.messages.work import Answered, TaskSpec


def spec(**changes):
    fields = {"id": "t", "prompt": "2 + 2?", "niche": "sums", "form": AnswerForm(kind="math")}
    return TaskSpec(**fields | changes)


def graded(reward=1, own_rewards=None, correction=None, **changes):
    fields = {"spec": spec(), "team": ("a", "b", "c"), "structure": "voting", "answer": "4"}
    return Graded(
        answered=Answered(**fields | {"attempts": {}} | changes),
        correction=correction,
        reward=reward,
        own_rewards=own_rewards or {},
    )
