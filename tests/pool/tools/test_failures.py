"""A tool server that fails costs its task a clear error, and nobody else anything."""

import sys

import pytest
from mcp.server.transport_security import TransportSecuritySettings

from tests.support import tool_server
from tests.support.learned import seats
from tests.support.pools import free_port, until
from tests.support.scripts import calling
from tests.support.tool_server import HttpToolServer

GRADED = {"niche": "shop", "structure": "voting", "reference": "Record cba"}


def looking_up(request):
    return calling("look_up", what=request.last_user)(request)


def assert_fails_without_blame(pool, what, cause):
    result = pool.learn(what, **GRADED)
    assert (result["status"], result["failure"]) == ("failed", "tool")
    assert "The tool server 'shop'" in result["error"] and cause in result["error"]
    assert seats(pool, "shop") == 0
    assert {agent["state"] for agent in pool.agents().values()} == {"active"}


@pytest.mark.slow
def test_program_that_dies_or_floods_is_no_agents_fault_and_serves_the_next_task(
    new_pool, own_model
):
    own_model.script = looking_up
    pool = new_pool(agents=3, tools={"shop": {"command": [sys.executable, tool_server.__file__]}})
    assert_fails_without_blame(pool, "flood", "returned 10,000,000 characters")
    assert_fails_without_blame(pool, "die", "Connection closed")
    assert pool.solve("abc", **GRADED)["reward"] == 1


@pytest.mark.slow
def test_call_that_hangs_is_no_agents_fault_and_holds_up_no_other_task(new_pool, own_model):
    own_model.script = looking_up
    with HttpToolServer() as shop:
        pool = new_pool(agents=3, tools={"shop": {"url": shop.url}}, limits={"tool_seconds": 3})
        assert_fails_without_blame(pool, "flood", "limits.tool_characters")
        assert_fails_without_blame(pool, "hang", "no reply in 3 s")
        assert shop.calls.count(("look_up", "hang")) == 1
        pool.submit("hang", **GRADED)
        until(lambda: shop.calls.count(("look_up", "hang")) == 2)
        assert pool.solve("abc", **GRADED)["reward"] == 1


@pytest.mark.slow
def test_change_whose_outcome_is_lost_is_not_made_again(new_pool, own_model):
    own_model.script = calling("refund", reason="slow")
    with HttpToolServer() as shop:
        tools = {"shop": {"url": shop.url, "allow": ["refund"]}}
        pool = new_pool(agents=3, tools=tools, limits={"tool_seconds": 3})
        task_id = pool.submit("Refund me.")
        until(lambda: shop.calls)
        pool.kill("tools")
        lost = pool.result(task_id)
        late = pool.solve("Refund me too.")
        own_model.script = calling("refund", reason="in other words")
        pool.post(f"/v1/tasks/{late['id']}/retry")
        for result in (lost, late, pool.result(late["id"])):
            assert result["failure"] == "tool"
            assert result["error"].count("refund on shop, whose outcome is unknown") == 1
        assert shop.calls == [("refund", "slow")] * 2


def test_proxy_is_not_asked_for_loopback_and_a_refusals_status_is_told(
    new_pool, own_model, monkeypatch
):
    own_model.script = looking_up
    guard = TransportSecuritySettings(allowed_hosts=["orders.example:*"])
    with HttpToolServer() as shop, HttpToolServer(transport_security=guard) as strict:
        tools = {
            "shop": {"url": shop.url, "niches": ["shop"]},
            "strict": {"url": strict.url, "niches": ["strict"]},
        }
        pool = new_pool(agents=3, tools=tools)
        error = pool.solve("abc", niche="strict")["error"]
        assert f"HTTP 421 Misdirected Request: add {strict.url.split('/')[2]} to" in error
        shop.status = 502
        assert_fails_without_blame(pool, "abc", "HTTP 502 Bad Gateway")
        shop.status, strict.status = None, 500  # it now plays a proxy that reaches nothing
        monkeypatch.setenv("HTTP_PROXY", strict.url.removesuffix("/mcp"))
        for name in ("http_proxy", "no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        pool.kill("tools")
        assert pool.solve("abc", **GRADED)["reward"] == 1


def test_server_that_cannot_be_reached_fails_only_the_tasks_that_it_serves(new_pool):
    tools = {
        "shop": {"url": f"http://127.0.0.1:{free_port()}/mcp", "niches": ["shop"]},
        "typo": {"command": ["no-such-program"], "niches": ["typo"]},
        "bare": {"command": [sys.executable], "pass_env": ["UNSET_NAME"], "niches": ["bare"]},
    }
    pool = new_pool(agents=3, tools=tools)
    assert_fails_without_blame(pool, "abc", "cannot be reached")
    assert "no-such-program" in pool.solve("abc", niche="typo", structure="voting")["error"]
    assert "UNSET_NAME is not set" in pool.solve("abc", niche="bare", structure="voting")["error"]
    assert pool.solve("2 + 2?", niche="sums")["status"] == "done"
