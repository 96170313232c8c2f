"""Memory learns from texts of many lines, whose labels have slips, and checks a table's cells."""

import json
from dataclasses import replace
from random import Random

import pytest

from evomesh.answers.spec.checks import FieldCheck, complaints, with_values
from evomesh.answers.spec.form import AnswerForm
from evomesh.messages.assessment import Guess
from evomesh_agents.enforcing import as_written
from evomesh_memory.advisor.cases.store import Case
from evomesh_memory.advisor.cases.wording import Wording
from evomesh_memory.advisor.confidence.calibration import GradedAnswer
from evomesh_memory.advisor.confidence.checks import learn_checks
from evomesh_memory.advisor.confidence.decision import is_sure, judge, rank
from evomesh_memory.advisor.confidence.signals import memory_options, together_options
from evomesh_memory.advisor.jobs.model import GradedCase
from evomesh_memory.advisor.learners.crf.training import train
from tests.support.job_models import guess_for, job_model, refitted, says, teach

ADDRESS, TOTAL = ("address",), ("total",)
SMUDGED, TIDIED = "7 Mi11 Road,\nLeeds", "7 Mill Road, Leeds"


def bill(address, prices):
    items = "".join(f"Item\n{price:.2f}\n" for price in prices)
    return f"Corner Shop\n{address}\n{items}Total\n{sum(prices):.2f}\nCash\n90.00\nThank you"


@pytest.fixture(scope="module")
def bills():
    dice, cases = Random(0), []
    for n in range(60):
        street = f"{n + 10} {dice.choice(['High', 'Park', 'Ash'])} Road,\nYork"
        address, right = (street, street.replace("\n", " ")) if n % 6 else (SMUDGED, TIDIED)
        prices = [dice.randrange(100, 4000) / 100 for _ in range(1 + (n % 10 == 1))]
        values = {ADDRESS: right, TOTAL: f"{sum(prices):.2f}"}
        cases.append(Case(str(n), Wording(bill(address, prices)), values, graded=1))
    form = AnswerForm(kind="json", json_schema={"properties": {"address": {}, "total": {}}})
    with pytest.MonkeyPatch.context() as patch:  # which saves a process
        patch.setattr("evomesh_memory.advisor.learners.tagger.train_apart", train)
        return refitted(teach(job_model(form), cases))


def read(model, text):
    guess = guess_for(model, text)
    return {part: rank(guess, part, model.calibration)[0] for part in guess.parts}


def test_a_value_over_two_lines_is_joined_and_a_total_is_told_from_a_price(bills):
    found = read(bills, bill("300 Elm Road,\nBath", [3.25, 7.5, 1]))
    assert (found[ADDRESS][0], found[TOTAL][0]) == ("300 Elm Road, Bath", "11.75")


def test_words_that_the_labels_always_respell_are_left_to_the_model(bills):
    guess = guess_for(bills, bill(SMUDGED, [3.25]))
    assert not is_sure(guess, bills.calibration, thrift=0.04)
    team = replace(says({ADDRESS: TIDIED, TOTAL: "3.25"}), labelled={})
    assert judge(guess, team, bills.calibration).values[ADDRESS] == TIDIED


def test_slips_in_the_labels_do_not_speak_for_a_models_other_quote(bills):
    guess = guess_for(bills, bill("300 Elm Road,\nBath", [3.25]))
    listed, _ = memory_options(guess, ADDRESS)
    team = replace(says({ADDRESS: "Corner Shop"}), labelled={})
    _, options = together_options(guess, ADDRESS, listed, [0.2] * (len(listed) + 1), team)
    quote, any_other = (one["memory"] for one in options[-2:])
    assert quote < any_other - 2


def test_a_field_that_always_has_a_value_gets_no_sure_one_from_a_text_without(bills):
    assert all(chance < 0.5 for _, chance in read(bills, "We are closed\non Sunday").values())


@pytest.mark.parametrize("right", ["12 High St, Leeds", "12 High St,\nLeeds"])
def test_a_quote_over_two_lines_is_written_as_the_references_write_it(right):
    def case(n):
        return Case(str(n), Wording(f"To {n}12 High St,\nLeeds"), {ADDRESS: f"{n}{right}"})

    [check] = learn_checks([case(n) for n in range(30)])
    for given in ("12 High St, Leeds", "12 High St,\nLeeds"):
        mended = as_written([check], json.dumps({"address": given}), "To 12 High St,\nLeeds")
        assert mended.get(ADDRESS, given) == right


@pytest.mark.parametrize("table", [("items",), ()])
def test_a_tables_columns_are_checked_and_mended_cell_by_cell(table):
    def answer(*rows):
        rows = [{"name": name, "price": price} for name, price in rows]
        return json.dumps({"items": rows} if table else rows)

    def case(n):
        rows = [{"name": "Bolt" + "s" * n, "price": 1000.5 + n}, {"name": "Nut", "price": 2}]
        return Case(str(n), Wording(f"Bolt{'s' * n} {1000.5 + n:,.2f}\nNut 2.00"), {table: rows})

    checks = learn_checks([case(n) for n in range(20)])
    assert checks == (
        FieldCheck(path=(*table, "name"), quoted=True),
        FieldCheck(path=(*table, "price"), stated=True),
    )
    text, given = "Pin 3.00\nWasher 1,249.50", answer(("Pin", 30), ("washer", 1249.5))
    assert list(complaints(checks, given, text)) == [(*table, 0, "price"), (*table, 1, "name")]
    mended = with_values(given, as_written(checks, given, text), AnswerForm(kind="json"))
    assert mended == answer(("Pin", 30), ("Washer", 1249.5))


ROUNDED = [str(round(100 / n, 2)) for n in range(3, 33)]


@pytest.mark.parametrize(
    ("answers", "decimals"),
    [
        (ROUNDED, 2),
        ([f"${1000 + 100 / n:,.3f}" for n in range(3, 33)], 3),
        (["0.12345", *ROUNDED * 4], 2),  # a slip
        ([*ROUNDED * 9, "0.123", "0.456"], None),  # the rule has changed
        ([*ROUNDED, "x + 1"], None),
        (ROUNDED[:19], None),
        ([f"{n}.00" for n in range(30)], None),
        ([str(n / 2) for n in range(30)], None),
        ([str(n / 10) for n in range(30)] + [str(n + 0.25) for n in range(10)], None),  # exact
    ],
)
def test_rounding_is_learned_only_where_the_answers_have_always_had_it(answers, decimals):
    cases = [Case(str(n), Wording(f"Sum {n}"), {(): one}) for n, one in enumerate(answers)]
    assert learn_checks(cases) == ((FieldCheck(path=(), decimals=decimals),) if decimals else ())


def test_ten_graded_answers_give_a_confidence_however_many_examples_were_loaded():
    model = job_model(AnswerForm(kind="json", json_schema={"properties": {"items": {}}}))
    refitted(teach(model, [Case(str(n), Wording(f"Order {n}")) for n in range(300)]))
    for n in range(10):
        assert not model.is_stale
        model.put([GradedCase(f"task {n}", GradedAnswer(Guess(), says({})))])
    assert model.is_stale
    assert judge(Guess(), says({}), refitted(model).calibration).confidence
    assert not model.is_stale
