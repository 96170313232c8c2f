import pickle
import re
import sys
from enum import StrEnum
from itertools import product
from pathlib import Path

import pytest
from pydantic import BaseModel, TypeAdapter

from evomesh.answers.spec.form import AnswerForm
from evomesh.messages.assessment import WHOLE
from evomesh_memory.advisor import learners
from evomesh_memory.advisor.cases.store import Case
from evomesh_memory.advisor.cases.wording import Wording
from evomesh_memory.advisor.confidence.decision import is_sure, judge
from evomesh_memory.advisor.confidence.doubts import AddedLesson
from evomesh_memory.advisor.learners.registry import all_learners
from tests.support.job_models import guess_for, job_model, refitted, teach, vector_of

Team = StrEnum("Team", ["billing", "shipping", "repairs"])
WORDINGS = {
    "billing": "I was charged twice for order {}",
    "shipping": "Where is the parcel with my order {}",
    "repairs": "The lamp of order {} came broken",
}


class Routed(BaseModel):
    label: Team


class Ticket(BaseModel):
    team: Team
    urgent: bool
    order: str


def embed(text):
    """It is blind to digits, as a real embedder nearly is."""
    return vector_of(re.sub(r"\d", "", text))


def taught(form, values, **job):
    tickets = enumerate(product(range(1000, 1200, 4), WORDINGS))
    cases = [
        Case(str(n), Wording(WORDINGS[team].format(order)), values(team, order), graded=1)
        for n, (order, team) in tickets
    ]
    return refitted(teach(job_model(form, **job), cases, embed=embed))


def routing(names=tuple(WORDINGS), **job):
    form, name_of = (
        AnswerForm(kind="choice", choices=names),
        dict(zip(WORDINGS, names, strict=True)),
    )
    return taught(form, lambda team, _: {WHOLE: name_of[team]}, **job)


def own_answer(model, text):
    guess = guess_for(model, text, embed)
    is_alone = is_sure(guess, model.calibration, thrift=0.04)
    return judge(guess, None, model.calibration).values if is_alone else None


@pytest.mark.parametrize(
    ("shape", "values"),
    [
        (Routed, lambda team, _: {("label",): team}),
        (set[Team], lambda team, _: {WHOLE: [team]}),
        (bool, lambda team, _: {WHOLE: team == "repairs"}),
        (Ticket, lambda t, n: {("team",): t, ("urgent",): t == "repairs", ("order",): str(n)}),
    ],
)
def test_labels_as_pydantic_sends_them_come_from_memory(shape, values):
    model = taught(AnswerForm(kind="json", json_schema=TypeAdapter(shape).json_schema()), values)
    model.adopt(pickle.loads(pickle.dumps(model.fitted)))
    for team, wording in WORDINGS.items():
        assert own_answer(model, wording.format(1102)) == values(team, 1102)


def test_field_that_never_varied_is_left_to_the_models():
    form = AnswerForm(kind="json", json_schema=Ticket.model_json_schema())
    model = taught(form, lambda team, _: {("team",): team, ("urgent",): False})
    guess = guess_for(model, WORDINGS["billing"].format(1102))
    assert (guess.parts, guess.is_complete) == ([("team",)], False)


@pytest.mark.parametrize("name", ["nearest", "logistic"])
def test_baseline_is_the_only_learner_of_a_job_that_names_it(name):
    model = routing(learners=name)
    guess = guess_for(model, WORDINGS["repairs"].format(1102))
    assert [one.learner for one in guess.proposals] == [name]
    assert judge(guess, None, model.calibration).values == {WHOLE: "repairs"}


@pytest.mark.parametrize(
    ("instruction", "names", "is_answered"),
    [
        ("Pick one of our four teams.", tuple(WORDINGS), True),
        ("Answer within 24 hours, as of 2027.", tuple(WORDINGS), True),
        ("", ("tier 1", "tier 2", "tier 3"), True),
        ("", ("1199", "1201", "5"), True),
        ("Orders from 1200 on go to repairs.", tuple(WORDINGS), False),
        ("", ("up to 1200", "shipping", "repairs"), False),
    ],
)
def test_number_in_the_rules_matters_only_if_the_task_crosses_it(instruction, names, is_answered):
    found = own_answer(routing(names, instruction=instruction), WORDINGS["billing"].format(1204))
    assert found == ({WHOLE: names[0]} if is_answered else None)


@pytest.mark.parametrize(
    ("label", "lesson", "doubt"),
    [
        ("5", "Be kind.", None),
        ("5", "Give 15 sooner.", None),
        ("5", "Give 5 sooner.", "lesson"),
        ("++", "Be kind.", None),
        ("++", "Give ++ sooner.", "lesson"),
    ],
)
def test_lesson_names_a_label_without_words_only_if_it_has_it(label, lesson, doubt):
    added = AddedLesson(Wording(lesson), added=2, cosine=0, reach=1)
    text = WORDINGS["billing"].format(1102)
    assert guess_for(routing((label, "1", "2")), text, embed, [added]).doubt == doubt


def test_learner_of_the_manual_takes_one_new_file(tmp_path, monkeypatch, request):
    manual = (Path(__file__).parents[3] / "docs" / "contributing.md").read_text()
    [code] = [one for one in re.findall(r"```python\n(.*?)```", manual, re.S) if "LEARNER" in one]
    (tmp_path / "last_word.py").write_text(code)
    monkeypatch.setattr(learners, "__path__", [*learners.__path__, str(tmp_path)])
    request.addfinalizer(lambda: sys.modules.pop(f"{learners.__name__}.last_word"))
    request.addfinalizer(all_learners.cache_clear)
    all_learners.cache_clear()

    def model_taught(answer):
        texts = {n: f"Repeat the number {n}" for n in range(100, 200)}
        cases = [Case(str(n), Wording(text), {WHOLE: answer(n)}) for n, text in texts.items()]
        return refitted(teach(job_model(AnswerForm(kind="short")), cases, embed=embed))

    assert own_answer(model_taught(str), "Repeat the number 1500") == {WHOLE: "1500"}
    assert own_answer(model_taught(lambda n: str(-n)), "Repeat the number 1500") is None
