import csv
import json
import signal
import socket

import pytest

from tests.support.own_graders import install_graders
from tests.support.pools import START_SECONDS, Workplace, assert_one_sentence, free_port, until
from tests.support.scripted_model import Raw, ScriptedModel
from tests.support.scripts import Gate, agreeable
from tests.support.web_server import WebServer


def test_run_starts_the_pool_answers_a_file_and_keeps_the_records(place):
    (place.folder / "sums.csv").write_text("question,answer,id\n2 + 2?,4,Sum/0\n2 + 3?,5\nHello,\n")
    done = place.call("run", "sums.csv")
    results = [json.loads(line) for line in done.stdout.splitlines()]
    assert done.returncode == 0
    assert [(r["line"], r["reward"]) for r in results] == [(2, 1), (3, 0), (4, None)]
    assert "50.0% of 2 graded" in done.stderr
    assert place.processes() == []

    shown = place.output("show", "Sum/0")
    assert "2 + 2?" in shown
    assert f"{results[0]['team'][1]} → {results[0]['team'][0]}" in shown
    assert not any(service["healthy"] for service in place.json("status")["services"])
    assert place.processes() == []


def test_bad_row_is_named_before_any_token_is_spent(place, own_model):
    file = place.write_tasks([{"prompt": "Fine"}, {"prompt": "Odd", "grader": "vibes"}])
    assert_one_sentence(place.call("run", file), "line 2", "grader")
    assert own_model.requests == []


def test_run_does_not_write_over_its_own_tasks(place):
    file = place.write_tasks([{"prompt": "Keep me"}])
    assert_one_sentence(place.call("run", file, "--out", file), "--out")
    assert "Keep me" in (place.folder / file).read_text()


def test_wrong_key_gets_one_sentence_that_does_not_hold_it(tmp_path):
    with ScriptedModel(agreeable, api_key="right") as model:
        place = Workplace(tmp_path, model)
        place.env["OPENAI_API_KEY"] = "sk-wrong-secret"
        done = place.call("ask", "Hi")
    assert_one_sentence(done, "OPENAI_API_KEY")
    assert "sk-wrong-secret" not in done.stderr


def test_wrong_model_name_gets_one_sentence(place):
    place.env["EVOMESH_MODEL"] = "qwen-typo"
    assert_one_sentence(place.call("up", "--port", free_port()), "qwen-typo")


def test_dead_endpoint_gets_one_sentence_and_earlier_results_are_kept(place):
    place.env["OPENAI_BASE_URL"] = url = f"http://127.0.0.1:{free_port()}/v1"
    (place.folder / "out.jsonl").write_text("earlier\n")
    file = place.write_tasks([{"prompt": "Hi"}])
    assert_one_sentence(place.call("run", file, "--out", "out.jsonl"), url)
    assert (place.folder / "out.jsonl").read_text() == "earlier\n"


def test_busy_port_gets_one_sentence(place):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert_one_sentence(place.call("up", "--port", port), str(port), "--port")


def test_home_of_a_later_format_is_refused(place):
    place.home.mkdir()
    (place.home / "format").write_text("99\n")
    assert_one_sentence(place.call("ask", "Hi"), "format 99")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL], ids=["Ctrl-C", "kill -9"])
def test_stopped_run_leaves_no_process_behind(place, own_model, stop):
    own_model.script = gate = Gate()
    with place.start("run", place.write_tasks([{"prompt": "Hi"}])) as run:
        until(lambda: gate.held, START_SECONDS)
        assert {"nats-server", "redis-server"} < {one.name() for one in place.processes()}
        run.send_signal(stop)
        assert "Traceback" not in run.communicate()[1]
    if stop == signal.SIGKILL:
        until(lambda: not place.processes())
    assert place.processes() == []
    gate.open()


def test_own_graders_grade_a_file_and_one_that_fails_leaves_the_answer(place, own_model):
    own_model.script = lambda _: "=please"
    place.env["PYTHONPATH"] = str(install_graders(place.folder / "site"))
    rows = "Spring;;\n\nText;Grader;Ticket\nHi;polite;007\nHi;tone;NA\nBye;tone;3\n"
    (place.folder / "tasks.csv").write_text(rows)
    with WebServer(lambda ask: Raw(200 if ask.body["prompt"] == "Hi" else 500, "0.5")) as hook:
        settings = f'learning = false\nagents = 3\n[graders.tone]\nurl = "{hook.url}"\n'
        (place.folder / "evomesh.toml").write_text(settings)
        done = place.call("run", "tasks.csv", "--out", "out.csv")
    assert done.returncode == 1, done.stderr
    results = list(csv.DictReader((place.folder / "out.csv").read_text("utf-8-sig").splitlines()))
    assert [(r["Ticket"], r["reward"]) for r in results] == [
        ("007", "1.0"),
        ("NA", "0.5"),
        ("3", ""),
    ]
    assert {(r["status"], r["answer"]) for r in results} == {("done", "'=please")}
    assert "status 500" in results[2]["error"]
    assert place.processes() == []
