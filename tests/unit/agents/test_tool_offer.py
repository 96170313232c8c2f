"""Which work is offered the pool's tools, and under which names."""

import pytest
from pydantic import ValidationError

from evomesh.bus.connection import Bus
from evomesh.config.settings import Settings
from evomesh.messages.agent import Solving
from evomesh.messages.graph import Lease
from evomesh.records import AgentStatus
from evomesh_agents.tool_client import ToolClient
from evomesh_agents.toolbox import free_name
from evomesh_meta_sag.topology.graph import Graph, tool_users
from tests.support import samples


def test_examinations_and_drills_are_offered_no_tools():
    client = ToolClient(Bus("a01"), Settings(tools={"shop": {"command": ["shop"]}}))
    work = Solving(spec=samples.spec(), path="solo", structure="solo", rounds=1)
    assert client.servers_for(work) == ("shop",)
    assert client.servers_for(work.replace(exam=True)) == ()
    assert client.servers_for(work.replace(spec=samples.spec(drill="a01"))) == ()


def test_isolated_agent_keeps_its_tools_only_for_running_tasks_and_not_if_cut():
    isolated = AgentStatus(state="isolated")
    statuses = {"active": AgentStatus(), "idle": isolated, "busy": isolated}
    statuses |= {"cut": isolated.replace(cut=True), "examined": AgentStatus(state="probation")}
    lease = Lease(members=("busy", "cut", "examined"), edges=(), expires=0)
    before = ("idle", "busy", "cut")
    assert tool_users(Graph(statuses, leases=(lease,)), before) == ["active", "busy"]


def test_tool_is_renamed_only_if_its_name_is_taken_or_odd():
    assert free_name("search", "docs", {"get"}) == "search"
    assert free_name("search", "docs", {"search"}) == "docs_search"
    assert free_name("files.read", "docs", ()) == "files_read"
    assert free_name("orders/list", "docs", {"orders_list"}) == "docs_orders_list"
    assert len(free_name("x" * 200, "docs", {"x" * 64, "docs_" + "x" * 59})) <= 64


@pytest.mark.parametrize(
    "tools",
    [
        {"shop": {}},
        {"shop": {"command": ["shop"], "url": "http://127.0.0.1:1/mcp"}},
        {"shop": {"command": ["shop"], "api_key_env": "KEY"}},
        {"a.b": {"command": ["shop"]}},
        {"Shop": {"command": ["shop"]}},
    ],
)
def test_server_needs_one_transport_and_a_name_that_fits_a_subject(tools):
    with pytest.raises(ValidationError):
        Settings(tools=tools)
