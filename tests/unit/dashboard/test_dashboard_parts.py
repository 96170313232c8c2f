import asyncio
import math
from itertools import combinations

import pytest

from evomesh.api.agents import AgentView, Milestone
from evomesh.api.tasks import TraceEntry
from evomesh_dashboard.charts.family_tree import family_tree, with_a_story
from evomesh_dashboard.charts.mesh import mesh_chart
from evomesh_dashboard.turns import as_turns
from evomesh_gateway.http.routes.traffic import stream_hops


def agent(name, *steps, state="active"):
    lineage = [Milestone(operator=op, at_task=task, other=other) for op, task, other in steps]
    blank = {"competence": {}, "tasks": {}, "lessons": 0, "experiences": 0, "reason": None}
    return AgentView(
        id=name, model="m", state=state, role="executor", persona="", lineage=lineage, **blank
    )


@pytest.mark.parametrize("size", [3, 20, 44, 45, 200])
def test_no_agent_covers_another_in_the_smallest_graph(size):
    graph = mesh_chart([agent(f"a{n}") for n in range(size)], [], None)["series"][0]
    across, down = 760 / 2 - 26, 480 / 2 - 26
    centres = [(node["value"][0] * across, node["value"][1] * down) for node in graph["data"]]
    assert min(math.dist(*pair) for pair in combinations(centres, 2)) >= graph["symbolSize"]


def test_edge_of_an_agent_that_has_just_left_is_not_drawn():
    chart = mesh_chart([agent("a01"), agent("a02")], [("a01", "a02"), ("a01", "a03")], None)
    assert chart["series"][0]["links"] == [{"source": "a01", "target": "a02"}]


def test_lineage_puts_a_fork_under_its_parent_and_ends_a_life_that_has_ended():
    founded = ("found", 0, None)
    agents = [
        agent("a01", founded),
        agent("a02", founded),
        agent("a03", founded, ("prune", 30, None), state="retired"),
        agent("a04", ("fork", 10, "a02")),
    ]
    shown = with_a_story(agents)
    assert [one.id for one in shown] == ["a02", "a04", "a03"]
    lines = [line["coords"] for line in family_tree(shown)["series"][0]["data"]]
    assert [[10, 0], [10, 1]] in lines and [[0, 2], [30, 2]] in lines


def test_same_words_to_several_are_one_turn_until_they_are_said_again():
    said = [TraceEntry(kind="message", agent="a", to=to, text="4") for to in "bcb"]
    assert [receivers for _, receivers in as_turns(said)] == [["b", "c"], ["b"]]


async def test_gateway_listens_to_the_mesh_only_while_somebody_watches():
    class Bus:
        listening = False

        async def subscribe(self, subject, cb):
            self.listening = True
            return self

        async def unsubscribe(self):
            self.listening = False

    stream = stream_hops(bus := Bus())
    await anext(stream)
    watching = asyncio.ensure_future(anext(stream))
    await asyncio.sleep(0)
    assert bus.listening
    watching.cancel()
    await asyncio.wait([watching])
    assert not bus.listening
