import json
import re
import sys
from enum import Enum
from pathlib import Path
from typing import Literal

import pytest
from pydantic import BaseModel, TypeAdapter

import evomesh.kinds
from evomesh.answers.spec.form import AnswerForm
from evomesh.answers.spec.key import AnswerKey
from evomesh.answers.spec.parts import MOST_PARTS, Part
from evomesh.errors import UserError
from evomesh.grading.expectation import answer_form
from evomesh.grading.references import grade_by_references
from evomesh.kinds.registry import all_kinds, kind_of
from evomesh.messages.agent import Note
from evomesh.messages.briefing import PromptMemory
from evomesh.messages.work import TaskSpec
from evomesh.structures.tally import vote_groups
from evomesh.task import Task
from evomesh_agents.prompting import compose
from tests.support.grading import reward

ROOT = Path(__file__).parents[4]


class Team(Enum):
    BILLING = "billing"
    SHIPPING = "shipping"


class Address(BaseModel):
    city: str
    zone: Literal["eu", "us"]


class Ticket(BaseModel):
    team: Team
    second: Team | None = None
    urgent: bool
    copies: set[Team]
    address: Address | None
    parent: "Ticket | None" = None


def kind_for(model):
    return kind_of(answer_form(Task(prompt="?", schema=TypeAdapter(model).json_schema())))


@pytest.fixture
def manuals_kind(tmp_path, monkeypatch):
    section = (ROOT / "docs/contributing.md").read_text().partition("### A kind of answer")[2]
    (tmp_path / "colour.py").write_text(section.split("```")[1].removeprefix("python"))
    monkeypatch.setattr(evomesh.kinds, "__path__", [*evomesh.kinds.__path__, str(tmp_path)])
    all_kinds.cache_clear()
    yield
    all_kinds.cache_clear()
    sys.modules.pop("evomesh.kinds.colour", None)


async def test_one_new_file_is_a_kind_that_is_asked_for_voted_on_and_graded(manuals_kind):
    form = answer_form(Task(prompt="Amber?", tags="colour"))
    stored = AnswerForm.model_validate_json(form.model_dump_json())
    spec = TaskSpec(id="t", niche="n", prompt="Amber?", form=stored)
    assert "colour's code" in compose(spec, PromptMemory(), (), "", answering=True)[0].content
    groups = await vote_groups([Note(answer=one) for one in ("#000", "#FA0", "#ffaa00")], form)
    assert [len(group) for group in groups] == [2, 1]
    assert await reward("Not #000, but #FA0.", tags="colour", reference="#ffaa00") == 1
    assert await reward("#000", tags="colour", reference="#ffaa00") == 0
    assert answer_form(Task(prompt="Amber?")).kind == "text"


def test_a_form_of_an_unknown_kind_is_refused_by_name():
    with pytest.raises(UserError, match="'colour'"):
        kind_of(AnswerForm(kind="colour"))


def test_a_label_is_one_part():
    kind = kind_of(AnswerForm(kind="choice", choices=("a", "b")))
    assert kind.parts == (Part(values=("a", "b")),)
    assert kind.join(kind.split("b")) == "b"
    assert kind.join({(): "c"}) is None


def test_a_set_of_labels_is_one_part_as_pydantic_writes_it():
    kind = kind_for(set[Team])
    assert kind.parts == (Part(values=("billing", "shipping"), several=True),)
    assert kind.labels == ("billing", "shipping")
    assert kind.join(kind.split('["shipping", "billing"]')) == '["billing", "shipping"]'
    assert kind_for(list[Team]).labels == kind_for(set[str]).labels == ()


def test_an_objects_parts_are_its_leaves_with_the_values_that_they_can_have():
    assert {part.name: (part.values, part.several) for part in kind_for(Ticket).parts} == {
        "team": (("billing", "shipping"), False),
        "second": (("billing", "shipping", None), False),
        "urgent": ((True, False), False),
        "copies": (("billing", "shipping"), True),
        "address.city": ((), False),
        "address.zone": (("eu", "us", None), False),
        "parent": ((), False),
    }


@pytest.mark.parametrize("address", [None, Address(city="Oslo", zone="eu")])
def test_an_object_is_built_again_from_its_parts(address):
    kind = kind_for(Ticket)
    ticket = Ticket(team=Team.BILLING, urgent=False, copies=set(), address=address)
    values = kind.split(ticket.model_dump_json(exclude_defaults=True))
    assert values.keys() == {part.path for part in kind.parts}
    assert json.loads(kind.join(values)) == ticket.model_dump(mode="json")
    assert kind.join(values | {("team",): "sales"}) is None


def test_a_schema_that_doubles_at_each_level_has_a_bounded_number_of_parts():
    levels = {
        f"n{n}": {"properties": {key: {"$ref": f"#/$defs/n{n + 1}"} for key in "ab"}}
        for n in range(40)
    }
    schema = {"$ref": "#/$defs/n0", "$defs": levels | {"n40": {"type": "boolean"}}}
    assert 1 < len(kind_of(AnswerForm(kind="json", json_schema=schema)).parts) < 2 * MOST_PARTS


async def test_a_late_json_reference_grades_a_formula_as_json():
    key = AnswerKey(grader="json", references=("[1, 2, 3]",))
    assert (await grade_by_references("[1,2,3]", key, AnswerForm(kind="math"))).reward == 1


def test_only_the_kinds_branch_on_a_forms_kind():
    branch = re.compile(r"form(\(\w*\))?\.kind( [=!]=| in | not in |\]|:)")
    sources = (file for folder in ("shared", "services") for file in (ROOT / folder).rglob("*.py"))
    assert [file.name for file in sources if branch.search(file.read_text())] == ["kind.py"]
