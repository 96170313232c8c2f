import pytest
from hypothesis import given
from hypothesis import strategies as st

from evomesh.config.method import CoDreamSettings
from evomesh.config.presets import PRESETS
from evomesh.config.settings import Settings
from evomesh.messages.agent import DreamResult, Note
from evomesh.messages.work import Attempt
from evomesh.records import Competence
from evomesh_agents.dream import is_echo, survives
from evomesh_codream.transfer import crystallized, recipients
from evomesh_codream.trigger import is_worth_a_dream
from evomesh_launcher.preflight import check_models
from tests.support.samples import graded
from tests.support.scripted_model import ScriptedModel


def pool_of(**values):
    return {agent: Competence(value=value, tasks=10) for agent, value in values.items()}


@pytest.mark.parametrize(
    ("reward", "answers", "dreams"),
    [(0.59, "444", True), (0.6, "444", False), (1, "445", False), (1, "456", True)],
)
async def test_dream_follows_a_low_reward_or_a_severe_disagreement(reward, answers, dreams):
    said = dict(zip("abc", answers, strict=True))
    task = graded(
        reward,
        own_rewards={member: float(answer == "4") for member, answer in said.items()},
        attempts={member: Attempt(answer=answer) for member, answer in said.items()},
    )
    assert await is_worth_a_dream(task, CoDreamSettings()) is dreams


def test_who_is_taught_in_each_preset():
    # The median is 0.5. a was wrong and b was right; new has hardly been tried.
    pool = pool_of(a=0.9, b=0.1, c=0.5, low=0.2, middle=0.5, high=0.8)
    pool["new"] = Competence(value=0.7, tasks=9)
    task = graded(0, own_rewards={"a": 0, "b": 1}, unheard=("c",))
    assert recipients(task, pool, PRESETS["paper"]) == ("low",)
    assert recipients(task, pool, PRESETS["default"]) == ("a", "c", "low", "middle", "new")
    assert recipients(task, pool, PRESETS["default"], to_everyone=True) == tuple(pool)


@given(st.lists(st.floats(0, 1), min_size=8, max_size=8), st.booleans())
def test_member_that_was_right_is_never_taught(values, paper):
    own = dict(zip("abc", values, strict=False))
    pool = pool_of(**dict(zip("abcde", values[3:], strict=True)))
    taught = recipients(graded(0, own_rewards=own), pool, PRESETS["paper" if paper else "default"])
    assert all(own.get(agent, 0) < 0.6 for agent in taught)


def test_dream_leaves_a_principle_or_an_insight_under_its_authors_names():
    result = DreamResult(lesson="Add.", everywhere=False, authors=("b", "stranger"))
    lesson = crystallized(graded(0), result)
    assert (lesson.kind, lesson.text, lesson.authors) == ("principle", "Add.", ("b",))
    assert crystallized(graded(0), result.replace(everywhere=True)).kind == "insight"


def test_principle_needs_half_of_its_critics():
    yes, no, silent = Note(text="x", accepts=True), Note(text="x"), Note()
    assert [survives(v) for v in ([yes, no, silent], [no, no], [silent])] == [True, False, False]


@pytest.mark.parametrize(
    ("lesson", "echo"),
    [
        ("", True),
        ("top_up", True),
        ("This kind of task survives.", True),
        ("A top-up has a fee.", False),
    ],
)
def test_lesson_that_only_repeats_the_requests_or_a_choice_is_dropped(lesson, echo):
    assert is_echo(lesson, ("top_up", "refund")) is echo


def test_dreaming_model_must_be_an_entry():
    with pytest.raises(ValueError, match=r"codream\.model must be the name"):
        Settings(codream={"model": "large"})


async def test_start_says_when_the_model_that_only_dreams_is_misnamed(capsys):
    with ScriptedModel(lambda _: "Hi.", name="small") as server:
        models = [
            {"name": name, "model": name, "base_url": server.url, "agents": agents}
            for name, agents in (("small", 3), ("large", 0))
        ]
        await check_models(Settings(models=models, codream={"model": "large"}))
    assert "No lesson is dreamt" in " ".join(capsys.readouterr().err.split())
