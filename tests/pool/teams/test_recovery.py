import itertools

import pytest

from tests.support.fault_world import FaultWorld, sums
from tests.support.local_pool import LocalPool
from tests.support.pools import until
from tests.support.scripted_model import ScriptedModel
from tests.support.scripts import models_toml

pytestmark = pytest.mark.slow

SETTINGS = """
learning = false
meta = {probation_seconds = 1, strikes = 3}
"""


def test_probation_restores_the_recovered_retires_the_hopeless_and_leaves_the_operators(tmp_path):
    numbers = itertools.count(1)
    with FaultWorld().running() as world, ScriptedModel(world, name=None) as model:
        toml = SETTINGS + models_toml(model.url, sound=4, flaky=1, dead=1)
        with LocalPool(tmp_path, model, toml) as pool:

            def work_until(agent, state):
                until(
                    lambda: (
                        pool.solve(**sums([next(numbers)])[0])
                        and pool.agents()[agent]["state"] == state
                    )
                )

            pool.post("/v1/agents/a04/isolate")
            world.faults["flaky"] = "refusals"
            work_until("a05", "isolated")
            world.faults = {"dead": "refusals"}
            work_until("a05", "active")
            work_until("a06", "retired")
            until(lambda: pool.agents()["a06"]["lineage"][-1]["operator"] == "retire")
            until(lambda: "a07" in pool.agents())
            story = [
                c["op"]
                for d in pool.get("/v1/topology/history", agent="a06")
                for c in d["changes"]
                if c["op"] != "add_edge"
            ]
            assert story == ["isolate", "probation"] * 3 + ["retire"]
            assert pool.agents()["a07"]["model"] != "dead"
            assert pool.agents()["a04"]["state"] == "isolated"
