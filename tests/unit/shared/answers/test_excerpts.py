"""A long example shows no value that its text lacks."""

import json

import pytest

from evomesh.answers.parse.mentions import Mentions
from evomesh.answers.spec.form import AnswerForm
from evomesh_memory.ledger.lessons.excerpts import excerpt
from tests.support.invoices import invoice, invoice_schema

FORM = AnswerForm(kind="json", json_schema=invoice_schema())
TERMS = "These terms apply to every sale.\n" * 80


def printed(right):
    rows = "".join(f"{r['qty']} x {r['name']}  ${r['price']:,.2f}\n" for r in right["items"])
    return f"{TERMS}Invoice INV-7\n{TERMS}{rows}{TERMS}Pay by 14 March.\n{TERMS}"


@pytest.mark.parametrize("rows", [3, 500])
def test_passages_come_with_just_the_fields_and_rows_that_they_support(rows):
    right = invoice(rows)
    text, answer = excerpt(printed(right), json.dumps(right | {"by": "Nobody"}), FORM, 2000)
    shown = text.count("Part ")
    assert min(rows, 10) <= shown
    assert len(text + answer) <= 2000
    assert json.loads(answer) == invoice(shown)
    assert "Invoice INV-7" in text
    assert "Pay by 14 March." in text


def test_a_short_example_is_whole_and_a_label_needs_no_passage():
    assert excerpt("Short", '{"by": "Nobody"}', FORM, 2000) == ("Short", '{"by": "Nobody"}')
    assert excerpt(TERMS, '{"by": "Nobody"}', FORM, 2000)[1] == ""
    labels = AnswerForm(kind="json", json_schema={"properties": {"team": {"enum": ["legal"]}}})
    assert excerpt(TERMS, '{"team": "legal"}', labels, 2000)[1] == '{"team": "legal"}'


def test_a_value_that_runs_over_lines_keeps_its_passage():
    answer = json.dumps({"to": "12 High St, Leeds"})
    text, shown = excerpt(f"{TERMS}12 High St,\nLeeds\n{TERMS}", answer, FORM, 2000)
    assert (shown, "12 High St,\nLeeds" in text) == (answer, True)


def test_a_short_answer_keeps_its_passage_and_the_question():
    text, _ = excerpt(f"{TERMS}Ada signs.{TERMS}Who signs?", "Ada", AnswerForm(kind="short"), 2000)
    assert "Ada signs." in text
    assert text.endswith("Who signs?")
    assert len(text) <= 2000


@pytest.mark.parametrize(
    ("value", "forms", "others"),
    [
        (
            1249.5,
            ["$1,249.50", "1.249,50 €", "1 249,5", "1'249.50", "1249.5."],
            ["11,249.50", "1,249"],
        ),
        ("1249.50", ["1,249.50"], ["1,249.55"]),
        (2, ["two", "2 x", "02", "2.00"], ["2.5", "12", "network"]),
        (12412495, ["₹1,24,12,495.00"], ["1,24,12"]),
        (0.5, ["$.50", "0,5"], ["3.5", "No.5"]),
        ("12 High St, Leeds", ["12 High St,\nLeeds", "12 High \n  St, Leeds"], ["12 High St"]),
        (-45.1, ["-$45.10", "(45.10)"], ["45"]),
        (
            "2025-03-14",
            ["14 March", "March 14th, 2025", "14/03/25", "3/14/2025", "14-MAR-25", "2025/3/14"],
            ["14 March 2024", "14 May", "4 March", "14 marbles"],
        ),
    ],
)
def test_a_value_is_found_in_other_forms(value, forms, others):
    assert [one for one in forms + others if Mentions(f"It is {one} now").of(value)] == forms
