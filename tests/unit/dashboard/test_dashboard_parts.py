import asyncio
import math
from itertools import combinations

import pytest

from evomesh.api.agents import AgentView, Milestone
from evomesh.api.graph import Change, Decision
from evomesh.api.review import FoundTask, TaskPage
from evomesh.api.status import PoolStatus
from evomesh.api.tasks import TraceEntry
from evomesh.task import Result
from evomesh_dashboard.alarms import alarms, as_one, is_retry
from evomesh_dashboard.charts.family_tree import family_tree, with_a_story
from evomesh_dashboard.charts.mesh import DESKTOP, PHONE, mesh_chart
from evomesh_dashboard.rendering import render
from evomesh_dashboard.turns import as_turns
from evomesh_dashboard.views.new_task import split_choices
from evomesh_gateway.http.routes.traffic import stream_hops
from evomesh_memory.reports.progress import EndedTask, summarise


def agent(name, *steps, state="active"):
    lineage = [Milestone(operator=op, at_task=task, other=other) for op, task, other in steps]
    blank = {"competence": {}, "tasks": {}, "lessons": 0, "experiences": 0, "reason": None}
    return AgentView(
        id=name, model="m", state=state, role="executor", persona="", lineage=lineage, **blank
    )


@pytest.mark.parametrize("room", [DESKTOP, PHONE])
@pytest.mark.parametrize("size", [3, 20, 24, 25, 40, 41, 200])
def test_no_agent_covers_another_in_the_smallest_graph(size, room):
    graph = mesh_chart([agent(f"a{n}") for n in range(size)], [], None, room)["series"][0]
    across, down = room.width / 2 - 26, room.height / 2 - 26
    centres = [(node["value"][0] * across, node["value"][1] * down) for node in graph["data"]]
    assert min(math.dist(*pair) for pair in combinations(centres, 2)) >= graph["symbolSize"]


def test_edge_of_an_agent_that_has_just_left_is_not_drawn():
    chart = mesh_chart(
        [agent("a01"), agent("a02")], [("a01", "a02"), ("a01", "a03")], None, DESKTOP
    )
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


def test_manager_has_a_shape_of_its_own():
    agents = [agent("a01"), agent("a02").replace(role="manager")]
    plain, manager = mesh_chart(agents, [], None, DESKTOP)["series"][0]["data"]
    assert plain["symbol"] != manager["symbol"]


def test_lineage_says_why_each_agent_left():
    gone = [
        agent(f"a{n}", (op, 9, None), state="retired") for n, op in enumerate(("prune", "retire"))
    ]
    steps = [(one.lineage[-1], one) for one in gone]
    page = render("learning/events", steps=steps, evidence={"a1": "It hung on 3 tasks."})
    assert "well below the pool" in page and "It hung on 3 tasks." in page


def test_header_is_green_only_while_every_agent_works_and_learns():
    def header(*states, **status):
        agents = [agent(f"a{n}", state=state) for n, state in enumerate(states)]
        agents.append(agent("other").replace(model="sound"))
        found = alarms(PoolStatus(backlog=0, capacity=1, services=(), **status), agents)
        return [(alarm.tone, alarm.words) for alarm in found]

    assert header("active", "retired") == [("good", "All services are healthy")]
    assert header("active", "isolated") == [("warn", "1 agent isolated")]
    assert header("probation", "isolated", "retired") == [("bad", "Cut off: model m")]
    assert header("active", frozen=True) == [("warn", "Frozen")]
    alert = {"model": "m", "tenant": "default", "kind": "wrong", "reason": "", "since": 0}
    assert header("active", alerts=[alert]) == [("bad", "Wrong answers: model m")]


@pytest.mark.parametrize(
    ("trigger", "op", "is_hidden"),
    [
        ("probation", "probation", True),
        ("probation", "isolate", True),
        ("probation", "restore", False),
        ("probation", "retire", False),
        ("fault", "isolate", False),
    ],
)
def test_changes_leave_out_only_probations_that_changed_nothing(trigger, op, is_hidden):
    decision = Decision(trigger=trigger, proposer="rules", changes=(Change(op=op, agent="a01"),))
    assert is_retry(decision) is is_hidden


def test_choices_are_split_at_commas_unless_bars_separate_them():
    assert split_choices("billing, login,") == ["billing", "login"]
    assert split_choices("yes, gladly | no") == ["yes, gladly", "no"]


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


def test_agents_that_change_together_share_a_row_and_a_second_cut_has_its_own():
    def decision(time, op, name):
        changes = (Change(op=op, agent=name),)
        return Decision(time=time, trigger="probation", proposer="rules", changes=changes)

    steps = [(9, "restore", "a"), (8, "restore", "b"), (7, "isolate", "a"), (6, "isolate", "a")]
    rows = as_one(decision(*step) for step in steps)
    assert [len(row.changes) for row in rows] == [2, 1, 1]


def test_accuracy_now_is_never_an_old_or_an_unknown_figure():
    def figures(progress):
        status = PoolStatus(backlog=0, capacity=1, services=())
        return render("pool/figures", progress=progress, status=status)

    right, unfair = (EndedTask(0, "n", False, one, bool(one), 9) for one in (1, 0))
    assert "from 10 grades" in figures(summarise([right] * 20))
    assert "100%" not in figures(summarise([right] * 10 + [unfair] * 10))
    assert figures(None).count("unknown while memory is down") == 3


def test_extraction_with_one_wrong_field_does_not_look_right():
    result = Result(id="t", status="done", reward=0.9, fields={"a": True, "b": False})
    found = FoundTask(uid="u", expired=False, submitted=0, prompt="?", result=result, label=None)
    assert "1 wrong field" in render("pool/feed", page=TaskPage(tasks=(found,), next=None))
