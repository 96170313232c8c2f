"""`evomesh compare` on a scripted model. It shows what is counted, not what any model scores."""

import json
import signal

from tests.support.local_pool import LocalWorkplace
from tests.support.pools import START_SECONDS, until
from tests.support.scripted_model import ScriptedModel, completion
from tests.support.scripts import Gate, agreeable, models_toml

TASKS = [
    {"prompt": f"{words} number {n}", "reference": label, "choices": ["fruit", "tool"]}
    for n in range(3)
    for words, label in (("a heavy steel hammer", "tool"), ("one ripe sweet apple", "fruit"))
]
CALL_TOKENS = 15


def first_choice(request):
    reply = agreeable(request)
    return completion(reply if isinstance(reply, str) else json.dumps(reply), usage=(10, 5))


def test_comparison_resumes_counts_every_token_and_tries_a_candidate(tmp_path):
    gate = Gate(first_choice, holds=lambda request: TASKS[3]["prompt"] in request.last_user)
    with ScriptedModel(gate, name=None) as model:
        place = LocalWorkplace(tmp_path)
        embedding = f'embedding = {{base_url = "{model.url}", model = "words"}}\n'
        (tmp_path / "evomesh.toml").write_text(embedding + models_toml(model.url, old=4))
        file = place.write_tasks(TASKS)
        command = ("compare", file, "--concurrency", 1, "--yes", "--keep", "--arms")

        with place.start(*command, "self-consistency") as interrupted:
            until(lambda: gate.held, START_SECONDS)
            interrupted.send_signal(signal.SIGINT)
            assert "the same command resumes it" in interrupted.communicate()[1]
        gate.open()
        before = len(model.requests)
        comparison = place.json(*command, "self-consistency,nearest-neighbour,default,paper")

        voted, nearest, pool, paper = (score["courses"][0] for score in comparison["scores"])
        assert (voted["rewards"], voted["tokens"]) == ([0, 1] * 3, [5 * CALL_TOKENS] * 6)
        # It cannot know a label before that label's first task has been scored.
        assert (nearest["rewards"], nearest["tokens"]) == ([0, 0, 1, 1, 1, 1], [0] * 6)
        assert comparison["scores"][3]["learning_tokens"] > 0  # only paper dreams of so few
        # The rest are a check of the model at each start, and the last three tasks' samples.
        calls_by_pools = len(model.requests) - before - 4 - 3 * 5
        assert sum(pool["tokens"] + paper["tokens"]) == calls_by_pools * CALL_TOKENS
        assert comparison["verdict"]["helps"] is False
        report = (tmp_path / "tasks-comparison/report.html").read_text()
        assert comparison["verdict"]["headline"] in report

        learned = export_of(place, pool, "pool.json")
        model.requests.clear()
        tried = place.json(*command, "frozen:new", "--frozen", "pool.json")
        assert {request.model for request in model.requests} == {"new"}
        first = [r for r in model.requests if r.last_user.startswith(TASKS[0]["prompt"])]
        assert any(TASKS[2]["prompt"] in r.text for r in first)  # a case that a member remembers
        assert "remembers 6 of these tasks" in tried["cautions"][-1]
        after = export_of(place, tried["scores"][0]["courses"][0], "after.json")
        assert {part for part in learned if learned[part] != after[part]} == {"roster"}  # its model
        assert not place.home.exists()
        assert not place.processes()


def export_of(place, course, name):
    """Exports it as frozen, since a start without that setting would thaw a frozen arm."""
    arm = LocalWorkplace(place.folder, home=f"{course['folder']}/home", frozen=True)
    arm.output("export", name)
    return json.loads((place.folder / name).read_text())
