"""The client of an outside agent, and its settings."""

import json
import threading
from types import SimpleNamespace

import pytest

from evomesh.answers.spec.form import AnswerForm
from evomesh.config.endpoint import Endpoint
from evomesh.config.settings import Settings
from evomesh.errors import UserError
from evomesh.llm.client import ModelClient
from evomesh.llm.types import ChangeError, Message, ReplyError
from evomesh.messages.agent import Assignment, Consultation, Solving
from evomesh.messages.work import TaskSpec
from evomesh_agents.actor import Actor
from evomesh_cli.doctor.models import check_models
from evomesh_compare.variables import models_in_use
from evomesh_launcher.preflight import problem_with
from evomesh_memory.advisor.jobs.answering import may_consult
from tests.support.outside_agent import OutsideAgent, a2a_task
from tests.support.pools import free_port
from tests.support.scripted_model import Raw, ScriptedModel

QUESTION = [Message(role="user", content="Which?")]


@pytest.fixture
def agent():
    with OutsideAgent(lambda _: "Fine.") as server:
        yield server


async def test_reply_is_awaited_and_read_and_a_failure_names_its_cause(agent):
    client = ModelClient(Endpoint(**agent.entry(read_only=True)))
    agent.script = lambda _: a2a_task("WORKING")
    agent.later = a2a_task("COMPLETED", {"data": {"answer": 3}})
    assert await client.ask(QUESTION, json.loads, calls=[]) == {"answer": 3}
    refusal = {"jsonrpc": "2.0", "id": "1", "error": {"code": -32603, "message": "No database"}}
    for reply, cause in (
        (a2a_task("FAILED", said="Out of paper."), r"'failed' \(Out of paper\)"),
        (a2a_task("INPUT_REQUIRED", said="Whose?"), r"'input_required' \(Whose\?\)"),
        (Raw(200, refusal), "refused the task .*No database"),
    ):
        agent.script = lambda _, reply=reply: reply
        with pytest.raises(ReplyError, match=cause):
            await client.ask(QUESTION, str, calls=[])
    assert len(agent.requests) == 4
    await client.close()


async def test_checks_name_the_cause_and_give_the_agent_no_work(agent, monkeypatch):
    async def problem(**fields):
        return await problem_with(Endpoint(**agent.entry(**fields)))

    [finding] = await check_models(Settings(models=[agent.entry()]))
    assert "works alone" in str(finding)
    nowhere = await problem(base_url=f"http://127.0.0.1:{free_port()}?key=hush-hush")
    assert "outside agent 'mine'" in nowhere and "cannot be reached" in nowhere
    assert "hush" not in nowhere
    with ScriptedModel(str) as model:
        assert "agent-card.json" in await problem(base_url=model.url)
    agent.api_key = "sesame"
    assert "needs an API key" in await problem()
    monkeypatch.setenv("ITS_KEY", "sesame")
    assert await problem(api_key_env="ITS_KEY") is None
    assert not agent.requests


async def test_agent_that_acts_is_never_asked_twice_or_as_a_model(agent):
    async def allowed():
        pass

    client, end = ModelClient(Endpoint(**agent.entry(call_seconds=1))), threading.Event()
    with pytest.raises(ChangeError, match="not read_only"):
        await client.ask(QUESTION, str, calls=[])
    for script, cause in (
        (lambda _: Raw(503, "Busy."), "HTTP 503"),
        (lambda _: Raw(200, "<html>"), "HTTP 200"),
        (lambda _: end.wait(30) and "Late.", "call_seconds is 1"),
    ):
        agent.script = script
        with pytest.raises(ChangeError, match=cause):
            await client.ask_once(QUESTION, None, None, [], allowed)
    end.set()
    assert len(agent.requests) == 3
    await client.close()


async def test_agent_that_acts_takes_only_a_live_task_of_its_own(agent):
    form = AnswerForm(kind="choice", choices=("a", "b"))
    spec = TaskSpec(id="t", prompt="Refund me.", niche="n", form=form)
    live = Solving(spec=spec, path="solo", structure="solo", rounds=1)
    for work, team, read_only in (
        (live, ("a01", "a02"), False),
        (live, ("a01",), True),
        (live.replace(exam=True), ("a01",), False),
        (live.replace(spec=spec.replace(drill="a01")), ("a01",), False),
        (Consultation(request="Dream.", reply_schema={}, urgent=False), ("a01",), False),
    ):
        assignment = Assignment(session="s", dispatcher="d", team=team, seconds=9, work=work)
        service = SimpleNamespace(bus=None, settings=Settings(read_only=read_only))
        actor = Actor(SimpleNamespace(name="mine"), assignment, service)
        with pytest.raises(ChangeError, match="only alone"):
            await actor.ask(work, QUESTION, str, None, [], None, 0, None, None)
    assert may_consult(spec, Settings())
    assert not may_consult(spec, Settings(models=[agent.entry()]))


def test_agent_that_acts_is_no_judge_dreamer_or_part_of_a_comparison(agent):
    model = {"name": "m", "model": "m", "base_url": agent.url}
    models = [agent.entry(), model]
    assert Settings(models=models).first_model("grader").name == "m"
    assert Settings(models=models, read_only=True).founders() == {"mine": 0, "m": 20}
    assert models_in_use(Settings(models=models)) == ["m"]
    with pytest.raises(UserError, match="cannot be tried or compared"):
        models_in_use(Settings(models=models[:1]))
    for settings, cause in (
        ({"models": models, "codream": {"model": "mine"}}, "not read_only"),
        ({"models": [model | {"read_only": True}]}, "for an outside agent"),
        ({"models": [agent.entry(temperature=0)]}, "takes no temperature"),
        ({"models": [{"name": "mine", "protocol": "a2a"}]}, "needs its base_url"),
    ):
        with pytest.raises(ValueError, match=cause):
            Settings(**settings)
