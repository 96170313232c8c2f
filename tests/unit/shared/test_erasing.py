from evomesh.api.agents import Milestone
from evomesh.messages.admin import Erasure
from evomesh.messages.monitoring import QUOTE
from evomesh.records import Agent, AgentStatus, Isolation, LifecycleState, Roster, TaskRef
from evomesh.storage.erasing import erased_roster


def writer(name, task):
    return Agent(id=name, model="m", persona="You know it.", persona_sources=(TaskRef(task=task),))


def test_persona_goes_with_its_task_from_agents_that_have_left_too():
    roster = Roster(agents={"a": writer("a", "other")}, departed={"b": writer("b", "t")})
    erased = erased_roster(roster, Erasure(tasks={"t"}))
    assert (erased.agents["a"].persona, erased.departed["b"].persona) == ("You know it.", "")


def test_emptied_niche_leaves_its_name_nowhere():
    step = Milestone(operator="specialize", at_task=1, niche="ann")
    agent = Agent(id="a", model="m", persona="You serve ann.", specialty="ann", lineage=(step,))
    roster = Roster(agents={"a": agent}, state=LifecycleState(niches=("ann",)))
    assert "ann" not in erased_roster(roster, Erasure(niches={"default:ann"})).model_dump_json()


def test_grounds_for_an_isolation_lose_the_error_that_they_quote():
    isolation = Isolation(fault="errors", reason=f"It failed.{QUOTE}secret", since=0, next_try=0)
    roster = Roster(agents={}, statuses={"a": AgentStatus(isolation=isolation)})
    assert erased_roster(roster, Erasure()).statuses["a"].isolation.reason == "It failed."
