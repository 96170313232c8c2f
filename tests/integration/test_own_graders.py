import contextlib
import threading

import pytest

from evomesh.answers.spec.grade import Grade
from evomesh.answers.spec.key import AnswerKey
from evomesh.config.custom_graders import check_graders, installed_graders
from evomesh.config.settings import Settings
from evomesh.credit import credit_members, grade_team
from evomesh.errors import UserError
from evomesh.inputs.reading import read_tasks
from evomesh.messages.learning import CheckedFeedback, Evidence
from evomesh.messages.work import Attempt
from evomesh.task import Task
from evomesh.validation import parse_task
from evomesh_grader.graders.custom import CustomGraders
from tests.support import samples
from tests.support.own_graders import install_graders
from tests.support.pools import free_port
from tests.support.scripted_model import Raw
from tests.support.web_server import WebServer

KEY = AnswerKey(grader="tone", references=("be kind",))


@pytest.fixture
def installed(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(install_graders(tmp_path))
    installed_graders.cache_clear()
    yield
    installed_graders.cache_clear()


@contextlib.asynccontextmanager
async def graders(**settings):
    own = CustomGraders(Settings(**settings))
    try:
        yield lambda name, answer: own.grade(answer, KEY.replace(grader=name), samples.spec())
    finally:
        await own.close()


async def by_webhook(url, seconds=30, **webhook):
    async with graders(graders={"tone": {"url": url, **webhook}}, grader_seconds=seconds) as grade:
        return await grade("tone", "Hello")


async def test_webhook_gets_the_case_and_its_key(monkeypatch):
    monkeypatch.setenv("TONE_KEY", "sesame")
    with WebServer(lambda _: Raw(200, {"reward": 0.5, "detail": "Curt."})) as hook:
        grade = await by_webhook(hook.url, api_key_env="TONE_KEY")
    assert grade == Grade(reward=0.5, detail="Curt.")
    (request,) = hook.requests
    assert request.headers["authorization"] == "Bearer sesame"
    assert request.body == {
        "id": "t",
        "prompt": "2 + 2?",
        "instruction": None,
        "niche": "sums",
        "answer": "Hello",
        "references": ["be kind"],
    }


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Raw(500, "oops"), "status 500"),
        (Raw(307, "", {"Location": "/elsewhere"}), "status 307"),
        (Raw(200, "<html>"), "number from 0 to 1"),
        (Raw(200, "NaN"), "number from 0 to 1"),
        (Raw(200, {"reward": 7}), "number from 0 to 1"),
        (Raw(200, {"score": 1}), "number from 0 to 1"),
        (Raw(200, "1" + " " * 100_000), "more than 64 KiB"),
    ],
)
async def test_webhooks_nonsense_is_no_grade(reply, cause):
    with WebServer(lambda _: reply) as hook, pytest.raises(UserError, match=f"'tone'.*{cause}"):
        await by_webhook(hook.url)
    assert len(hook.requests) == 1


async def test_webhook_that_hangs_is_given_up():
    released = threading.Event()
    with WebServer(lambda _: released.wait() and Raw(200, "1")) as hook:
        with pytest.raises(UserError, match=r"took more than 0\.05 s"):
            await by_webhook(hook.url, seconds=0.05)
        released.set()


async def test_webhook_that_is_down_is_named_without_its_address():
    with pytest.raises(UserError, match="'tone' gave no grade: it does not answer") as failure:
        await by_webhook(f"http://127.0.0.1:{free_port()}/?key=sesame")
    assert "sesame" not in str(failure.value)


async def test_entry_point_grades_again_after_each_kind_of_failure(installed):
    causes = {
        "raise": r"raised KeyError\('tone'\)",
        "nothing": "number from 0 to 1",
        "1.5": "number from 0 to 1",
        "exit": "ended its process with the status 3",
    }
    async with graders() as grade:
        for answer, cause in causes.items():
            with pytest.raises(UserError, match=cause):
                await grade("by_answer", answer)
        assert await grade("by_answer", "0.25") == Grade(reward=0.25)
        with pytest.raises(UserError, match=r"raised AttributeError.*absent"):
            await grade("missing", "1")


async def test_entry_point_that_hangs_is_ended(installed):
    async with graders(grader_seconds=0.2) as grade:
        with pytest.raises(UserError, match=r"took more than 0\.2 s"):
            await grade("by_answer", "hang")


def test_task_can_name_only_a_grader_that_is_set_up(installed):
    for name in ("exact", "polite", "tone"):
        check_graders(Task(prompt="?", grader=name), ["tone"])
    with pytest.raises(UserError, match=r"none is named 'tnoe'; there are exact.*tone.*polite"):
        check_graders(Task(prompt="?", grader="tnoe"), ["tone"])
    with pytest.raises(UserError, match="grader: "):
        parse_task({"prompt": "Hi", "grader": "http://127.0.0.1/grade"})


def test_webhook_cannot_take_a_built_in_name():
    with pytest.raises(ValueError, match="built in"):
        Settings(graders={"exact": {"url": "http://127.0.0.1/grade"}})


async def broken(answer, key):
    raise UserError("It is down.")


async def test_member_that_cannot_be_graded_is_not_blamed_and_a_rubric_is_no_answer():
    attempts = {"a": Attempt(answer="4"), "b": Attempt(answer="5")}
    answered = samples.graded(attempts=attempts).answered
    team = Grade(reward=0, detail="Curt.")
    graded = await credit_members(
        answered, CheckedFeedback(), team, KEY, broken, sees_references=True
    )
    assert (graded.own_rewards, graded.unscored) == ({"a": 0}, ("b",))
    assert (graded.correction, graded.critique) == (None, "Curt.")


async def test_users_reward_counts_while_their_grader_is_down():
    evidence = Evidence(own_key=KEY, feedback=CheckedFeedback(reward=1))
    assert await grade_team("4", evidence, broken) == (Grade(reward=1), KEY)


def test_column_is_a_check_only_where_it_names_ones_own_grader(tmp_path):
    (file := tmp_path / "tasks.csv").write_text("prompt,check\na,tone\nb,1042\nc,exact\n")
    assert [row.task.check for row in read_tasks(file, {}, None, ["tone"])] == ["tone", None, None]
