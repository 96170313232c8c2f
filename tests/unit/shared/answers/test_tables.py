"""A list of objects is graded, merged, corrected and weighed cell by cell."""

import json
from itertools import permutations, product
from types import SimpleNamespace

import pytest

from evomesh.answers.compare.fields import column_of, field_name, part_of, path_named
from evomesh.answers.spec.form import AnswerForm
from evomesh.answers.spec.key import AnswerKey
from evomesh.errors import UserError
from evomesh.grading.corrections import whole_correction, with_unchecked
from evomesh.grading.references import grade_by_references
from evomesh.kinds.registry import kind_of
from evomesh.messages.work import Attempt
from evomesh_memory.advisor.confidence.agreement import team_answer
from evomesh_memory.advisor.confidence.checks import oddly_empty
from evomesh_memory.ledger.forgetting.particulars import stated
from tests.support.invoices import invoice, invoice_schema

FORM = AnswerForm(kind="json", json_schema=invoice_schema())
SET = AnswerForm(kind="json", json_schema=invoice_schema(unique=True))
BARE = AnswerForm(kind="json", json_schema=invoice_schema()["properties"]["items"])
RIGHT = invoice(30)
ROWS = RIGHT["items"]
EXTRA = {"name": "Postage", "qty": 9, "price": 2}


def having(rows):
    return RIGHT | {"items": rows}


def slipped(rows, at):
    return [row | {"qty": 99} if n == at else row for n, row in enumerate(rows)]


def whole_row(number):
    return [f"items[{number}].{cell}" for cell in EXTRA]


async def graded(answer, form=FORM, reference=RIGHT):
    key = AnswerKey(grader="json", references=(json.dumps(reference),))
    grade = await grade_by_references(json.dumps(answer), key, form)
    return grade.reward, [name for name, right in grade.fields.items() if not right]


def corrected(named, answer, form=FORM, own=()):
    return whole_correction(named, json.dumps(answer), form, None, [*map(json.dumps, own)])


async def test_cells_are_graded_in_rows_that_are_matched_as_a_diff_does():
    assert await graded(having(slipped(ROWS, 3))) == (91 / 92, ["items[3].qty"])
    assert await graded(having(ROWS[1:])) == (89 / 92, whole_row(29))
    assert await graded(having([EXTRA, *ROWS])) == (92 / 95, whole_row(0))
    assert (await graded(having(slipped(ROWS[1:], 0))))[1] == [*whole_row(29), "items[0].qty"]
    assert (await graded(having([])))[0] < 0.03
    assert (await graded(having(ROWS[::-1])))[0] < 0.3
    assert await graded(having([EXTRA]), reference=having([])) == (0.4, whole_row(0))
    assert await graded(slipped(ROWS, 3), BARE, ROWS) == (89 / 90, ["[3].qty"])


async def test_a_set_is_matched_in_any_order_and_numbered_as_it_was_written():
    assert await graded(having(ROWS[::-1]), SET) == (1, [])
    assert (await graded(having(slipped(ROWS[::-1], 3)), SET))[1] == ["items[3].qty"]
    assert (await graded(having([EXTRA, *ROWS[::-1]]), SET))[1] == whole_row(0)


async def test_the_order_of_a_sets_rows_does_not_settle_a_tie():
    bolts, nuts = ({"name": name, "qty": 1, "price": 2} for name in ("Bolt", "Nut"))
    given = [bolts | {"name": "Pin"}, bolts | {"qty": 5}]
    for rows, right in product(permutations(given), permutations([bolts, nuts])):
        assert (await graded(having(rows), SET, having(right)))[0] == 6 / 8


async def test_a_long_table_is_still_graded_by_cell():
    right = invoice(700)
    answer = having(slipped(right["items"], 650))
    assert (await graded(answer, reference=right))[1] == ["items[650].qty"]


@pytest.mark.parametrize("form", [FORM, SET, BARE])
async def test_a_vote_mends_cells_and_rows_that_each_member_has_wrong(form):
    shaped = list if form is BARE else having
    tables = [slipped(ROWS[1:], 5), [*slipped(ROWS, 9), EXTRA], slipped(ROWS[:20] + ROWS[21:], 2)]
    answers = [json.dumps(shaped(rows)) for rows in tables]
    for favourite in answers:
        merged = json.loads(kind_of(form).merge(answers, favourite))
        assert await graded(merged, form, shaped(ROWS)) == (1, [])


def test_a_correction_names_cells_and_rows():
    answer = having([EXTRA, *slipped(ROWS[:-1], 3)])
    named = {"items[4].qty": 4, "items[0]": None, "items[30]": ROWS[-1]}
    assert corrected(named, answer) == corrected(named, answer, SET) == RIGHT
    assert json.loads(corrected({"[3].qty": 4}, slipped(ROWS, 3), BARE)) == ROWS
    # The task's own reference outranks the answer, whose numbers the correction uses.
    assert corrected({"items[4].qty": 99}, answer, own=[RIGHT]) == having(slipped(ROWS, 3))


@pytest.mark.parametrize(
    ("named", "problem"),
    [
        ({"items[31].qty": 1}, r"there is no items\[31\]"),
        ({"items[30].qty": 1}, "is a required property"),
        ({"items[3].qtty": 1}, "no field 'qtty'"),
        ({"items[3].qty": "many"}, "does not fit"),
        ({"number[0].qty": 1}, "number is no list"),
        ({"items": [], "items[0].qty": 1}, "whole, and a part"),
    ],
)
def test_a_bad_cell_is_refused(named, problem):
    with pytest.raises(UserError, match=problem):
        corrected(named, RIGHT)


def test_only_the_stated_cells_are_the_users_own_words():
    named = {"items[0]": None, "items[2].name": "Bolt"}
    key = AnswerKey(grader="json", references=(json.dumps(corrected(named, invoice(3))),))
    key = with_unchecked(key, [named], FORM)
    assert key.unchecked == ("items[0].name", "number")
    assert "Bolt" in stated(key)[0]
    assert "Part" not in stated(key)[0]


def test_names_of_cells_do_not_clash_with_keys():
    for path in [("a", 3, "b"), (0, "b"), ("a[3]", 1, "b.c"), ("a[b", 2)]:
        assert path_named(field_name(path)) == path
    assert column_of('"a[3]"[1].b') == '"a[3]"[].b'
    assert part_of('"a[3]"[1].b') == '"a[3]"'


def test_each_cell_has_its_backers_and_an_empty_table_has_no_cells():
    def fields(*answers):
        attempts = {
            m: Attempt(answer=json.dumps(a), model=m) for m, a in zip("ab", answers, strict=True)
        }
        work = SimpleNamespace(attempts=attempts, structure="voting")
        spec = SimpleNamespace(form=FORM, prompt="An invoice")
        return team_answer(spec, work, attempts["a"].answer, ("a",)).fields

    found = fields(RIGHT, having(slipped(ROWS[1:], 2)))
    assert len(found) == 92
    assert [name for name in found if found[name].dissenters] == [
        *whole_row(0),
        "items[3].qty",
    ]
    assert fields(having([]), RIGHT).keys() == {"number", "due", "items"}


def test_an_empty_table_is_doubted_unless_a_case_has_one():
    full, empty = (SimpleNamespace(values={("items",): rows}) for rows in (ROWS, []))
    assert oddly_empty(empty.values, [full]) == [("items",)]
    assert oddly_empty(empty.values, [full, empty]) == oddly_empty(full.values, [full]) == []
