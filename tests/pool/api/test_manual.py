"""The manual's snippets, as they are written, against a running pool."""

import ast
import json
import shutil

import nats
import pytest

from tests.support.manual import ROOT, commands, snippets
from tests.support.own_graders import SOURCE
from tests.support.scripts import agreeable

# The others never end, need a pool of their own, or would change this one. Each has its own tests.
RUN_HERE = ("run", "lessons", "export", "status")
COMMANDS = {tuple(one) for one in commands() if one not in commands("tutorial.md")}
TICKET = {"answer": {"team": "billing", "product": "lamp", "order": "1234", "refund": True}}
LESSON_ID = "p3f9c2a71d04be856"
TASKS = "question,answer\nI was charged twice.,billing\n"


def test_python_snippets_run(pool, model, monkeypatch, capsys):
    monkeypatch.chdir(pool.place.folder)
    [ingress], [blocking, concurrent, local] = (
        snippets("python", "openai.md"),
        snippets("python", "client.md"),
    )
    assert (ROOT / "examples/client.py").read_text().endswith(blocking)
    assert all(snippet in SOURCE for snippet in snippets("python", "grading.md"))
    for snippet in (ingress.replace("8420", str(pool.ports["gateway"])), concurrent):
        exec(snippet, {})
    assert capsys.readouterr().out.endswith(" billing\n4 0.0\n4 0.0\n4 1.0\n")
    model.script = lambda _: {"answer": {"team": "login"}}
    exec(local, {"__name__": "example"})
    assert capsys.readouterr().out == "login\n"
    model.script = agreeable
    exec(*snippets("python", "README.md"), {})
    assert capsys.readouterr().out.startswith("billing ")


async def test_bus_snippet_runs(pool):
    [snippet], printed = snippets("python", "api.md"), []
    names = {"nats": nats, "url": pool.nats_url, "seed": pool.secret("gateway", "client-seed")}
    code = compile(snippet, "api.md", "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    await eval(code, names := names | {"print": printed.append})
    await names["nc"].close()
    assert json.loads(printed[0])["status"] == "done"


@pytest.mark.parametrize("arguments", sorted(c for c in COMMANDS if c[0] in RUN_HERE), ids=" ".join)
def test_command_runs(pool, model, arguments):
    folder = pool.place.folder
    shutil.copytree(ROOT / "examples", folder / "examples", dirs_exist_ok=True)
    for name in ("tasks.csv", "tickets.csv"):
        (folder / name).write_text(TASKS)
    (folder / "inbox").mkdir(exist_ok=True)
    (folder / "inbox/lamp.txt").write_text("Please refund the lamp of order 1234.")
    pool.place.write_tasks([{"prompt": "2 + 2?"}])
    model.script = lambda request: TICKET if "refund" in str(request.schema) else agreeable(request)
    if arguments[-1] == LESSON_ID:
        arguments = (*arguments[:-1], pool.post("/v1/lessons", {"text": "Be brief."})["id"])
    done = pool.place.call(*arguments)
    assert done.returncode == 0, done.stderr
