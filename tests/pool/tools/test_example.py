"""The example of docs/tools.md, as it is written there."""

import json
import re
import sys

import pytest

from tests.support.manual import ROOT, commands, snippets
from tests.support.scripted_model import tool_call
from tests.support.scripts import agreeable


def clerk(request):
    """Looks up the order that the question names, and reports what the server says of it."""
    if request.tool_results:
        return "Your {item} is {status}.".format(**json.loads(request.tool_results[0]))
    if "get_order" in request.tools:
        return tool_call("get_order", number=int(re.findall(r"order (\d+)", request.text)[-1]))
    return agreeable(request)


@pytest.mark.slow
def test_pool_answers_order_questions_from_the_example_server(new_pool, own_model, monkeypatch):
    monkeypatch.chdir(ROOT)
    [settings], [ask] = snippets("toml", "tools.md"), commands("tools.md")
    own_model.script = clerk
    pool = new_pool(settings.replace(".venv/bin/python", sys.executable), agents=3)
    assert pool.solve("And order 1041?", niche="orders")["answer"] == "Your desk lamp is delivered."
    assert "Your kettle is shipped." in pool.place.output(*ask)
    assert {name for request in own_model.requests for name in request.tools} == {"get_order"}
    assert "tool server orders ← a01, a02, a03" in pool.place.output("topology")
