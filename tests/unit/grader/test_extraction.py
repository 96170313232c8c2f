"""JSON answers field by field: the vote, the grade, what is learned, and corrections."""

import json
from typing import Literal

import pytest
from pydantic import BaseModel, Field

from evomesh.answers.compare.free_text import free_fields
from evomesh.answers.spec.form import AnswerForm
from evomesh.config.presets import PRESETS
from evomesh.credit import credit_members, grade_team
from evomesh.errors import UserError
from evomesh.grading.expectation import answer_form, answer_key
from evomesh.messages.agent import Note
from evomesh.messages.learning import CheckedFeedback, Evidence, Graded
from evomesh.messages.work import PASSING_REWARD, Answered, Attempt, TaskSpec
from evomesh.records import Competence
from evomesh.structures.tally import decide
from evomesh.task import Feedback, Result, Task
from evomesh_codream.transfer import recipients
from evomesh_grader.graders.builtin import grade
from evomesh_memory.ledger.feedback.reading import read_feedback
from tests.support.grading import graded

TEXT = {"type": "string"}
SCHEMA = {
    "type": "object",
    "properties": {
        "team": {"enum": ["billing", "shipping"]},
        "order": TEXT,
        "refund": {"type": "boolean"},
        "customer": {"properties": {"name": TEXT, "city": TEXT}, "required": ["name", "city"]},
        "coupon": TEXT,
        "items": {"items": {"properties": {"sku": TEXT}, "required": ["sku"]}},
    },
    "required": ["team", "order", "refund", "customer"],
}
FORM = AnswerForm(kind="json", json_schema=SCHEMA)
SPEC = TaskSpec(id="t", prompt="A ticket.", niche="tickets", form=FORM)
ADA = {"name": "Ada", "city": "Oslo"}
RIGHT = {"team": "billing", "order": "007", "refund": True, "customer": ADA}
FLAWED = RIGHT | {"team": "shipping"}


class Anchor:
    def __init__(self, schema=SCHEMA, best=1):
        self.form, self.best, self.asked = FORM.replace(json_schema=schema), best, 0

    async def ask(self, request, shown, reply):
        self.asked += 1
        return reply(best=self.best)

    def remark(self, text):
        pass

    async def tally(self, *answers):
        return json.loads(await decide(self, [Note(answer=json.dumps(one)) for one in answers]))


async def test_three_flawed_votes_make_a_right_answer_with_no_further_call():
    anchor = Anchor()
    votes = (
        FLAWED | {"coupon": "X"},
        RIGHT | {"customer": ADA | {"name": "Eve"}},
        RIGHT | {"customer": ADA | {"city": "Rome"}},
    )
    assert await anchor.tally(*votes) == RIGHT
    assert anchor.asked == 0


async def test_the_anchors_pick_settles_only_fields_without_a_majority():
    votes = RIGHT | {"order": "1"}, FLAWED, RIGHT | {"order": "3"}
    assert await Anchor(best=2).tally(*votes) == RIGHT


async def test_a_merged_answer_that_breaks_the_schema_gives_way_to_a_whole_one():
    votes = {"a": 1, "b": 1}, {"b": 1, "c": 1}, {"a": 1, "c": 1}
    assert await Anchor({"maxProperties": 2}, best=3).tally(*votes) == votes[2]


async def test_answers_that_are_not_objects_are_picked_whole():
    assert await Anchor({}, best=2).tally({"a": 1}, [1], {"a": 2}) == [1]


async def test_the_reward_is_the_share_of_right_fields():
    result = await graded(json.dumps(FLAWED), schema=SCHEMA, reference=RIGHT)
    assert result.reward == 0.8
    assert result.fields == {
        "team": False,
        "order": True,
        "refund": True,
        "customer.name": True,
        "customer.city": True,
    }


@pytest.mark.parametrize(
    ("answer", "reference", "fields"),
    [
        (FLAWED, {"customer": {"city": "Oslo"}}, {"customer.city": True}),
        (RIGHT, {"coupon": None}, {"coupon": True}),
        (RIGHT | {"coupon": "X"}, {"coupon": None}, {"coupon": False}),
        (RIGHT | {"a.b": 1}, {"order": "007"}, {"order": True, '"a.b"': False}),
        (FLAWED, [{"team": "billing"}, {"team": "shipping"}], {"team": True}),
    ],
)
async def test_a_reference_grades_the_fields_that_it_names(answer, reference, fields):
    assert (await graded(json.dumps(answer), schema=SCHEMA, reference=reference)).fields == fields


async def test_part_of_an_optional_nested_model_can_be_named():
    class Customer(BaseModel):
        name: str
        city: str

    class Ticket(BaseModel):
        customer: Customer | None

    fields = {"schema": Ticket.model_json_schema(), "reference": {"customer": {"name": "Ada"}}}
    assert (await graded(json.dumps({"customer": ADA}), **fields)).reward == 1
    assert (await graded('{"customer": null}', **fields)).fields == {"customer.name": False}


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"reference": {"team": "legal"}}, "at .*team, 'legal' is not one of"),
        ({"reference": {"taem": "billing"}}, "no field 'taem'"),
        ({"reference": {"order": None}}, "'order' is a required"),
        ({"reference": {"items": [{}]}}, "'sku' is a required"),
        ({"reference": {}}, "is a required"),
        ({"reference": {"order": "1"}, "grader": "exact"}, "is a required"),
        ({"grader": "code"}, "not JSON"),
    ],
)
def test_a_task_that_no_valid_answer_could_meet_is_refused(fields, message):
    with pytest.raises(UserError, match=message):
        answer_key(Task(prompt="?", schema=SCHEMA, **fields))


async def learned(answer, key, reward=None, **others):
    text = json.dumps(answer)
    answered = Answered(
        spec=SPEC,
        team=("a01", *others),
        structure="voting",
        answer=text,
        attempts={m: Attempt(answer=json.dumps(a)) for m, a in ({"a01": answer} | others).items()},
    )
    feedback = CheckedFeedback(reward=reward)

    async def grade_one(given, against):
        return await grade(given, against, FORM, "?", None)

    team, kept = await grade_team(text, Evidence(own_key=key, feedback=feedback), grade_one)
    scores = await credit_members(answered, feedback, team, kept, grade_one, sees_references=True)
    return Graded(answered=answered, **dict(scores))


def key_of(reference):
    task = Task(prompt="?", schema=SCHEMA, reference=reference)
    assert answer_form(task) == FORM
    return answer_key(task)


@pytest.mark.parametrize("reference", [RIGHT, {"team": "billing", "order": "007", "refund": True}])
@pytest.mark.parametrize("users_reward", [None, 0.9])
async def test_one_wrong_field_is_a_mistake_and_its_corrected_case_is_taught(
    reference, users_reward
):
    outcome = await learned(FLAWED, key_of(reference), users_reward)
    assert 0 < outcome.reward == outcome.rewards["a01"] < PASSING_REWARD
    assert json.loads(outcome.correction) == RIGHT
    assert recipients(outcome, {"a01": Competence(value=0.9, tasks=9)}, PRESETS["default"]) == (
        "a01",
    )


def corrected(answer, reference, own_key=None):
    result = Result(id="t", status="done", answer=json.dumps(answer))
    return read_feedback(Feedback(reference=reference), SPEC, result.answer, None, own_key).key


@pytest.mark.parametrize(
    ("answer", "reference"),
    [
        (FLAWED, {"team": "billing"}),
        (FLAWED, '{"team": "billing"}'),
        (RIGHT | {"customer": ADA | {"city": "Rome"}}, {"customer": {"city": "Oslo"}}),
        (RIGHT | {"coupon": "X"}, {"coupon": None}),
        (RIGHT | {"invented": 1}, {"invented": None}),
    ],
)
async def test_a_correction_is_merged_over_the_answer(answer, reference):
    key = corrected(answer, reference)
    marks = (await grade(json.dumps(answer), key, FORM, "?", None)).fields
    assert sorted(marks.values())[:5] == [False, True, True, True, True]
    taught = json.loads((await learned(answer, key)).correction)
    assert {name: value for name, value in taught.items() if value is not None} == RIGHT


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ({"refund": "maybe"}, "at .*refund, 'maybe' is not of type"),
        ({"order": None}, "'order' is a required"),
        ({"customer": {"town": "Oslo"}}, "no field 'town'"),
        ("billing", "not of type 'object'"),
    ],
)
def test_a_correction_that_does_not_fit_is_refused(reference, message):
    with pytest.raises(UserError, match=f"^reference: .*{message}"):
        corrected(FLAWED, reference)


def test_only_strings_that_nothing_binds_are_free():
    class Customer(BaseModel):
        name: str
        tier: Literal["gold", "plain"]

    class Ticket(BaseModel):
        customer: Customer | None
        order: str = Field(pattern=r"^\d*$")
        note: str | None = None
        age: int | None = None
        words: list[str] = []
        teams: list[Literal["billing"]] = ["billing"]
        refund: bool = True

    ticket = Ticket(customer=Customer(name="Ada", tier="gold"), order="7")
    free = free_fields(ticket.model_dump(), Ticket.model_json_schema())
    assert free == {"customer.name", "note", "words"}


async def test_an_accepted_answer_marks_the_other_members_but_not_on_free_text():
    outcome = await learned(RIGHT, None, 1, wrong=FLAWED, reworded=RIGHT | {"order": "7"})
    assert outcome.rewards == {"a01": 1, "wrong": 0.25, "reworded": 1}
    assert json.loads(outcome.correction) == RIGHT


async def test_a_correction_holds_members_to_free_text_only_if_it_names_it():
    key = corrected(FLAWED, {"team": "billing", "order": "007"})
    reworded, misread = RIGHT | {"customer": ADA | {"name": "A."}}, RIGHT | {"order": "7"}
    outcome = await learned(FLAWED, key, reworded=reworded, misread=misread)
    assert outcome.rewards == pytest.approx({"a01": 1 / 3, "reworded": 1, "misread": 1 / 3})


@pytest.mark.parametrize("own", [{"order": "007"}, [{"order": "1", "refund": False}, RIGHT]])
def test_a_correction_keeps_the_tasks_own_reference_for_other_fields(own):
    key = corrected(FLAWED | {"order": "wrong"}, {"team": "billing"}, key_of(own))
    assert [json.loads(one) for one in key.references] == [RIGHT]
    assert "order" not in key.unchecked
