"""`evomesh.local()` inside programs that know nothing of it: a script and a notebook."""

import json
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager

import psutil
import pytest
from jupyter_client.manager import start_new_kernel

from tests.support.manual import ROOT
from tests.support.own_graders import install_graders
from tests.support.pools import START_SECONDS, Workplace, is_alive, until
from tests.support.scripts import Gate, agreeable

# It has no `__main__` guard, and its tasks need the worker processes of a grader and of algebra.
SCRIPT = """
import atexit, signal, threading, evomesh, psutil

signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits "ignore"
print("script began", flush=True)
with evomesh.local() as pool:{body}
print("left", threading.active_count(), psutil.Process().children())
print("again", len(evomesh.local().tasks()))
atexit.register(lambda: print("at exit", psutil.Process().children()))
"""
GRADED = """
    print("own grader", pool.solve(evomesh.Task(prompt="Hi", grader="by_answer")).reward)
    print("algebra", pool.solve(evomesh.Task(prompt="Sum?", reference="1/2", grader="math")).reward)
"""
HELD = '    pool.solve(evomesh.Task(prompt="Hold on"))'


@pytest.fixture
def place(tmp_path, own_model):
    own_model.script = gate = Gate(lambda _: "0.5", lambda request: "Hold on" in request.text)
    place = Workplace(tmp_path, model=None, agents=3, learning=False)
    place.env |= {"OPENAI_BASE_URL": own_model.url, "EVOMESH_MODEL": "scripted"}
    place.env["PYTHONPATH"] = str(install_graders(tmp_path / "site"))
    yield place
    gate.open()


def start_script(place, body):
    (place.folder / "script.py").write_text(SCRIPT.format(body=body))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "script.py"], cwd=place.folder, env=place.env, **pipes)


def test_script_without_a_guard_runs_once_and_need_not_close_its_pool(place):
    with start_script(place, GRADED) as script:
        printed, errors = script.communicate()
    assert (script.returncode, errors) == (0, "")
    assert printed == (
        "script began\nown grader 0.5\nalgebra 1.0\nleft 1 []\nagain 2\nat exit []\n"
    )
    assert place.processes() == []


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL], ids=["Ctrl-C", "kill -9"])
def test_stopped_script_leaves_no_process_behind(place, own_model, stop):
    with start_script(place, GRADED + HELD) as script:
        until(lambda: own_model.script.held or script.poll() is not None, START_SECONDS)
        children = psutil.Process(script.pid).children(recursive=True)
        assert sum("evomesh.hosting.workers" in child.cmdline() for child in children) >= 2
        script.send_signal(stop)
        script.communicate()
    assert script.returncode == -stop
    until(lambda: not any(map(is_alive, children)), 0 if stop == signal.SIGINT else 60)


@contextmanager
def open_notebook(place):
    kernel, notebook = start_new_kernel(START_SECONDS, cwd=str(place.folder), env=place.env)
    try:
        yield kernel, notebook
    finally:
        notebook.stop_channels()
        kernel.shutdown_kernel(now=True)


def run(notebook, cell):
    shown = []
    reply = notebook.execute_interactive(cell, output_hook=shown.append, timeout=START_SECONDS)
    assert reply["content"]["status"] == "ok", reply["content"]
    return "".join(one["content"].get("text", "") for one in shown)


def test_pool_in_a_notebook_lasts_over_cells_and_outlives_an_interrupt(place, own_model):
    with open_notebook(place) as (kernel, notebook):
        start = "import asyncio, evomesh; asyncio.get_running_loop(); pool = evomesh.local()"
        assert run(notebook, start) == ""
        assert run(notebook, f"if True:{GRADED}") == "own grader 0.5\nalgebra 1.0\n"
        notebook.execute(HELD.strip(), stop_on_error=False)
        until(lambda: own_model.script.held)
        kernel.interrupt_kernel()
        assert notebook.get_shell_msg(timeout=60)["content"]["ename"] == "KeyboardInterrupt"
        own_model.script.open()
        last = "print(pool.solve(evomesh.Task(prompt='More?')).answer); pool.close()"
        assert run(notebook, last) == "0.5\n"
        assert [process.pid for process in place.processes()] == [kernel.provisioner.pid]


def test_example_notebook_runs(tmp_path, own_model):
    own_model.script = agreeable
    place = Workplace(tmp_path, model=None, agents=3)
    place.env |= {"OPENAI_BASE_URL": own_model.url, "EVOMESH_MODEL": "scripted"}
    shutil.copy(ROOT / "examples/support.csv", place.folder)
    cells = json.loads((ROOT / "examples/support.ipynb").read_text())["cells"]
    code = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
    with open_notebook(place) as (_, notebook):
        *_, answers, corrected, _ = [run(notebook, cell) for cell in code]
    known, strange = map(str.split, answers.splitlines())
    assert known[0] == "billing"
    assert strange[-1] == "True"
    assert corrected == "bug\n"
