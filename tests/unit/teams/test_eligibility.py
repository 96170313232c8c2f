import pytest

from evomesh.answers.spec.form import AnswerForm
from evomesh.messages.work import Accepted, TaskSpec
from evomesh.records import Agent, AgentStatus
from evomesh_teams.eligibility import find_eligible


@pytest.mark.parametrize(
    ("models", "eligible"), [("xxy", ["a03"]), ("xxx", ["a02", "a03"]), ("x", ["a01"])]
)
def test_task_with_an_unusable_reply_goes_to_another_model_if_there_is_one(models, eligible):
    roster = {f"a0{n}": Agent(id=f"a0{n}", model=model) for n, model in enumerate(models, 1)}
    spec = TaskSpec(id="t", prompt="?", niche="n", form=AnswerForm(kind="text"))
    task, statuses = Accepted(spec=spec, passed_over=("a01",)), dict.fromkeys(roster, AgentStatus())
    assert find_eligible(task, roster, statuses, roster).agents == eligible
