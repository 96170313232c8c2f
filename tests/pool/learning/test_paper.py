"""The preset "paper", from end to end. The model is scripted, so this shows mechanics only."""

import itertools
import json

import pytest

from tests.support.scripts import agreeable, models_toml

STRUCTURES = ["voting", "debate", "generator-critic", "decompose"]
PHASES = ["reflection", "differences", "principle", "attack", "lesson"]
OPERATORS = {"fork", "merge", "prune", "genesis", "specialize"}
# The paper's rules, with shorter windows, so that a short stream meets each of them.
SETTINGS = """
preset = "paper"
[lifecycle]
every = 4
floor = 6
ceiling = 9
least_tasks = 2
merge_tasks = 4
prune_rounds = 2
"""


@pytest.mark.slow
def test_paper_runs_four_structures_five_phases_and_five_operators(new_pool, own_model):
    offers, picks = [], itertools.cycle(STRUCTURES)

    def script(request):
        if "structure" in request.fields:
            offers.append(set(request.schema["properties"]["structure"]["enum"]))
            return {"structure": next(picks)}
        return agreeable(request)

    own_model.script = script
    pool = new_pool(SETTINGS + models_toml(own_model.url, scripted=6))
    # The model always says 4, so the riddles fail, and those who meet only riddles are weak.
    sums = [{"prompt": f"Add {n} and {4 - n}.", "reference": 4, "niche": "sums"} for n in range(20)]
    riddles = [{"prompt": f"Riddle {n}?", "reference": 7, "niche": "riddles"} for n in range(8)]
    results = [pool.learn(**task) for task in (*sums[:8], *riddles, *sums[8:])]

    assert [result["reward"] for result in results] == [1] * 8 + [0] * 8 + [1] * 12
    assert {(result["path"], len(result["team"])) for result in results} == {("team", 3)}
    assert offers == [set(STRUCTURES)] * len(results)
    assert [result["structure"] for result in results] == STRUCTURES * 7

    dreamt = [r for r in own_model.requests if "This task is over" in r.last_user]
    asked = (next(iter(request.schema["properties"])) for request in dreamt)
    assert [phase for phase, _ in itertools.groupby(asked)] == PHASES * len(riddles)
    assert "Noted." in {lesson["text"] for lesson in pool.get("/v1/lessons")}

    steps = [step for agent in pool.agents().values() for step in agent["lineage"]]
    assert {step["operator"] for step in steps} == {"found", *OPERATORS}
    assert 6 <= len(pool.living()) <= 9


def test_paper_preset_learns_from_rewards_alone_and_always_sends_a_team(new_pool, own_model):
    tasks = [{"prompt": f"The password of door {n}?", "reference": "swordfish"} for n in range(6)]
    pool = new_pool(preset="paper")
    results = [pool.learn(**task) for task in tasks]
    assert "swordfish" not in json.dumps(pool.get("/v1/lessons", experiences=True))
    assert {len(result["team"]) for result in results} == {3}
    assert any("differences" in request.fields for request in own_model.requests)
    assert "swordfish" not in "".join(request.text for request in own_model.requests)
