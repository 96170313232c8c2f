"""Sets of labels, choices followed by working, and accountants' negative numbers."""

import json

import pytest

from evomesh.answers.spec.form import AnswerForm
from evomesh.errors import UserError
from evomesh.grading.expectation import answer_key
from evomesh.kinds.answers import read_answer, same_answer
from evomesh.messages.agent import Note
from evomesh.structures.tally import decide
from evomesh.task import Task
from tests.support.grading import reward

LIST = {"type": "array", "items": {"enum": ["late", "broken", "lost"]}}
SET = LIST | {"uniqueItems": True}
LETTERS = AnswerForm(kind="choice", choices=tuple("ABCDE"))
TEAMS = AnswerForm(kind="choice", choices=("billing", "shipping", "login"))


@pytest.mark.parametrize("grader", [None, "exact"])
@pytest.mark.parametrize(
    ("schema", "around"),
    [
        (SET, lambda labels: labels),
        ({"properties": {"faults": SET}}, lambda labels: {"faults": labels}),
        (
            {
                "properties": {"faults": {"anyOf": [{"$ref": "#/$defs/S"}, {"type": "null"}]}},
                "$defs": {"S": SET},
            },
            lambda labels: {"faults": labels},
        ),
        (
            {"properties": {"parcels": {"items": {"properties": {"faults": SET}}}}},
            lambda labels: {"parcels": [{"faults": labels}]},
        ),
        (
            {"type": "array", "uniqueItems": True, "items": {"properties": {"is": {}}}},
            lambda labels: [{"is": label} for label in labels],
        ),
    ],
)
async def test_unique_items_are_graded_and_voted_on_as_a_set(schema, around, grader):
    reference = around(["late", "broken"])
    turned, other = json.dumps(around(["broken", "late"])), json.dumps(around(["lost", "late"]))
    fields = {"schema": schema, "reference": reference, "grader": grader}
    assert await reward(turned, **fields) == 1
    by_cell = grader is None and isinstance(reference, list) and isinstance(reference[0], dict)
    assert await reward(other, **fields) == (0.5 if by_cell else 0)
    form = AnswerForm(kind="json", json_schema=schema)
    assert await same_answer(json.dumps(reference), turned, form)
    assert not await same_answer(other, turned, form)


@pytest.mark.parametrize("schema", [LIST, SET | {"prefixItems": [{}, {}]}])
async def test_other_lists_keep_their_order(schema):
    assert await reward('["broken", "late"]', schema=schema, reference=["late", "broken"]) == 0


async def test_field_that_is_a_set_has_a_majority_in_any_order():
    class Anchor:
        form = AnswerForm(kind="json", json_schema={"properties": {"faults": SET}})

        def remark(self, text):
            pass

    votes = [(["lost"], 1), (["late", "broken"], 1), (["broken", "late"], 2)]
    notes = [Note(answer=json.dumps({"faults": faults, "n": n})) for faults, n in votes]
    assert json.loads(await decide(Anchor(), notes)) == {"faults": ["broken", "late"], "n": 1}


@pytest.mark.parametrize("said", ["Answer: B", "The answer is (B).", "**B**", r"\boxed{B}"])
@pytest.mark.parametrize(
    "then",
    [
        r"$\boxed{E = mc^2}$",
        r"So \[\boxed{A = \pi r^2}\]",
        r"\boxed{P(A)}",
        r"\boxed{5\text{ A}}",
        r"\boxed{\vec{E}}",
        r"\boxed{42}",
        "Ruled out:\nA: too small\nC: too large\nD: negative",
        "Options ruled out:\nA\nC\nD",
        "Why not the others?\n(A) is too small.\n(C) Too large.",
        "Incorrect options:\nAnswer (A): too small\nAnswer (C): too large",
        "Wrong answer: C",
    ],
)
def test_working_after_the_answer_does_not_change_it(said, then):
    assert read_answer(f"{said}\n\n{then}", LETTERS) == "B"


@pytest.mark.parametrize(
    ("reply", "form", "choice"),
    [
        ("Answer: B (A, C and D are ruled out)", LETTERS, "B"),
        ("Answer: B. (A) and (C) are wrong.", LETTERS, "B"),
        ("Answer: **B**, not A, C or D", LETTERS, "B"),
        ("Answer: B - I eliminated A and C", LETTERS, "B"),
        (r"Answer: B as \boxed{A = \pi r^2}", LETTERS, "B"),
        ("The answer is B.\nThe answer is not A.", LETTERS, "B"),
        ("Answer: B\n\\boxed{\\text{Vitamin C}}", LETTERS, "B"),
        ("Answer: A\nWait, no: $\\boxed{\\textbf{(C) } 12}$", LETTERS, "C"),
        ("Answer: \\boxed{\\text{Option B}}", LETTERS, "B"),
        ("Answer: billing (ruled out: shipping, login)", TEAMS, "billing"),
        ("billing\nRuled out:\nshipping\nlogin", TEAMS, "billing"),
        ("\\boxed{x^2}", LETTERS.replace(option_texts=("x", "x^2")), "B"),
    ],
)
def test_stated_choice_is_told_from_those_beside_it(reply, form, choice):
    assert read_answer(reply, form) == choice


@pytest.mark.parametrize(
    "reply",
    [
        r"\boxed{E = mc^2}",
        r"Answer: \boxed{E = mc^2}",
        "Answer: A, C are wrong",
        "Answer: B, or C if not",
        "Answer: B\n\\boxed{A, C}",
    ],
)
def test_formula_or_hedge_is_no_choice(reply):
    with pytest.raises(ValueError, match="one of the choices"):
        read_answer(reply, LETTERS)


@pytest.mark.parametrize(
    "reference",
    ["(40)", "40-", "$(40.00)", "($40)", "(1,234.50)", "(1,234)", "(5%)", "40.5\u2212", "(40 €)"],
)
@pytest.mark.parametrize("grader", [None, "math", "f1"])
def test_accountants_negative_is_never_taken_for_a_positive(reference, grader):
    with pytest.raises(UserError, match=r"is negative; write -.* --accounting"):
        answer_key(Task(prompt="?", reference=reference, grader=grader))


@pytest.mark.parametrize(
    ("reply", "fields"),
    [
        ("(3,5)", {"reference": "(3,5)", "grader": "exact"}),
        ("18-", {"reference": "18-", "grader": "exact"}),
        ("(2)", {"reference": "(2)", "choices": ["(1)", "(2)"]}),
        ("-40", {"reference": "\u201340"}),
        ("-4.50", {"reference": "\uff0d\uff14\uff0e\uff15"}),
    ],
)
async def test_other_brackets_and_dashes_keep_their_meaning(reply, fields):
    assert await reward(reply, **fields) == 1
