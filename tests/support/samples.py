"""Small messages for tests of the pure rules."""

from evomesh.answers.spec.form import AnswerForm
from evomesh.messages.learning import Graded, MemberOutcome, Outcome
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


def outcome(reward, **own_rewards):
    """Makes one for a team of three. An unnamed member was not heard; None gave no answer."""
    members = tuple(
        MemberOutcome(agent=agent, reward=reward if own is None else own, answered=own is not None)
        for agent, own in own_rewards.items()
    )
    fields = {"submitted": 0, "job": "", "path": "team", "structure": "voting", "tokens": 0}
    return Outcome(team=("a", "b", "c"), members=members, reward=reward, **fields)
