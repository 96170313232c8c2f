import json
import os

import pytest

from tests.support.pools import Workplace
from tests.support.scripted_model import ScriptedModel
from tests.support.scripts import agreeable


@pytest.fixture
def one_core():
    """The model's threads would spin, waiting for a core that other tests hold."""
    cores = getattr(os, "sched_getaffinity", lambda _: None)(0)
    if cores:
        os.sched_setaffinity(0, {min(cores)})
    yield
    if cores:
        os.sched_setaffinity(0, cores)


@pytest.mark.timeout(1200)  # the first run downloads the model
@pytest.mark.usefixtures("one_core")
def test_embedded_model_answers_and_a_key_in_the_environment_is_left_unspent(tmp_path):
    place = Workplace(tmp_path, structure="voting", codream__token_share=0)
    choices = ["fruit", "animal"]
    words = {"banana": "fruit", "tiger": "animal", "apple": "fruit", "horse": "animal"}
    tasks = [
        {"prompt": f"Is a {word} a fruit or an animal?", "choices": choices, "reference": kind}
        for word, kind in words.items()
    ]
    with ScriptedModel(agreeable) as paid:
        place.env |= {"OPENAI_BASE_URL": paid.url, "OPENAI_API_KEY": "sk-unspent"}
        done = place.call("run", place.write_tasks(tasks))
    results = [json.loads(line) for line in done.stdout.splitlines()]
    assert done.returncode == 0, done.stderr
    assert "first look" in done.stderr
    assert {result["answer"] for result in results} == set(choices)
    assert sum(result["reward"] for result in results) >= 3  # one fixed answer would earn 2
    assert results[0]["tokens"]["completion"] > 0
    assert paid.requests == []
    assert place.processes() == []
