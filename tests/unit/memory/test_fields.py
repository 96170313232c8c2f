import json
from dataclasses import replace

import pytest

from evomesh.answers.spec.checks import FieldCheck, complaints, with_values
from evomesh.answers.spec.form import AnswerForm
from evomesh.hosting.workers import WorkerDied
from evomesh_agents.enforcing import as_written, passing_values, second_try_schema
from evomesh_memory.advisor.cases.store import Case
from evomesh_memory.advisor.cases.wording import Wording
from evomesh_memory.advisor.confidence.checks import common_form, learn_checks
from evomesh_memory.advisor.confidence.decision import judge
from evomesh_memory.advisor.jobs.grades import checked_values
from evomesh_memory.advisor.learners.crf.model import Tokenized
from evomesh_memory.advisor.learners.crf.training import train, train_apart
from tests.support.job_models import guess_for, job_model, refitted, says, teach, vector_of
from tests.support.parcels import SCHEMA, parcel

ORDER, TOWN = ("order",), ("town",)


def case(number, **changes):
    task = parcel(number)
    truth = {(name,): value for name, value in (task["reference"] | changes).items()}
    return Case(str(number), Wording(task["prompt"]), truth, graded=number)


def fitted(cases, teams=(), **job):
    model = job_model(AnswerForm(kind="json", json_schema=SCHEMA), **job)
    teach(model, cases, teams)
    return refitted(model)


def best(model, text):
    return {one.part: one.candidates[0].value for one in guess_for(model, text).proposals}


def tagger_doubts(model, text):
    tagger = next(one for one in model.fitted.learners if one.name == "tagger")
    query = model.book.query(text, vector_of(text))
    return {one.doubt for one in tagger.propose(model.book, query)} - {None}


def test_checks_need_twenty_values_that_bear_them_out():
    assert learn_checks([case(n) for n in range(24)]) == ()
    assert learn_checks([case(n) for n in range(40)]) == (
        FieldCheck(path=ORDER, quoted=True, pattern=r"[A-Z]{2}\-[0-9]{4}"),
        FieldCheck(path=TOWN, quoted=True),
    )


def test_field_that_is_reworded_or_is_one_of_few_choices_gets_no_check():
    cases = [case(n, town=f"near {n * 'x'}", order="send") for n in range(0, 160, 4)]
    assert learn_checks(cases) == ()


def test_one_slip_in_hundreds_is_forgiven_and_two_fresh_ones_end_the_check():
    model = fitted([case(n) for n in range(400)])
    teach(model, [case(400, town="elsewhere")])
    assert TOWN in {check.path for check in model.book.checks}
    teach(model, [case(401, town="elsewhere")])
    assert [check.path for check in model.book.checks] == [ORDER]
    assert best(model, parcel(402)["prompt"]) == {}


@pytest.mark.parametrize(
    ("values", "form"),
    [
        (["2024-01-31", "1999-12-01"], r"[0-9]{4}\-[0-9]{2}\-[0-9]{2}"),
        (["7.50", "120.00"], r"[0-9]+\.[0-9]{2}"),
        (["EUR", "USD"], "[A-Z]{3}"),
        (["Ada", "Grace"], None),
        (["7:30", "7 pm"], None),
        (["№ 5ж", "№ 6ж"], None),
    ],
)
def test_common_form(values, form):
    assert common_form(values) == form


def test_tagger_finds_values_that_it_has_never_seen_and_says_when_there_is_none():
    model = fitted([case(n) for n in range(60)])
    assert best(model, "Please send order ZZ-0001 to Paris this week.") == {
        ORDER: "ZZ-0001",
        TOWN: "Paris",
    }
    assert best(model, "Order QR-7777 came broken.") == {ORDER: "QR-7777", TOWN: None}
    assert best(model, " ") == {ORDER: None, TOWN: None}
    assert best(model, "word " * 1000) == {}


def test_field_that_many_references_leave_out_is_not_tagged():
    cases = [case(n) for n in range(80)]
    model = fitted([replace(c, values={p: v for p, v in c.values.items() if v}) for c in cases])
    assert best(model, cases[0].wording.text) == {}
    assert not guess_for(model, cases[0].wording.text).is_complete


def test_tagger_writes_no_value_as_the_references_do():
    cases = {str(n): case(n) for n in range(60)}
    blank = {
        one: (c.wording.text, c.values | {TOWN: c.values[TOWN] or ""}) for one, c in cases.items()
    }
    reading = train(blank, [ORDER, TOWN], [])[0].read(Tokenized("Thank you."))
    assert "" in reading[TOWN].keys() - reading[ORDER].keys()
    assert None in reading[ORDER].keys() - reading[TOWN].keys()


def test_rare_field_whose_values_are_no_whole_tokens_is_not_tagged():
    cases = {str(n): ("Nach Oslos Hafen.", {TOWN: None if n % 20 else "Oslo"}) for n in range(40)}
    assert not train(cases, [TOWN], [])[0].models


def test_field_of_an_object_that_may_be_null_is_left_to_the_models():
    cases = [case(n) for n in range(0, 160, 4)]
    model = fitted([replace(c, values={("to", "town"): c.values[TOWN]}) for c in cases])
    text = parcel(160)["prompt"]
    assert best(model, text)
    teach(model, [Case("null", Wording(text), {("to",): None}, graded=160)])
    assert tagger_doubts(model, text)
    refitted(model)
    assert best(model, text) == {}


def test_fits_that_are_shared_out_give_what_one_process_does(monkeypatch):
    monkeypatch.setattr("evomesh_memory.advisor.learners.crf.training.CHARACTERS_FOR_WORKER", 1)
    monkeypatch.setattr("os.cpu_count", lambda: 3)
    cases = {one.id: (one.wording.text, one.values) for one in map(case, range(40))}
    (shared, unseen), (whole, expected) = (f(cases, [TOWN], [*cases]) for f in (train_apart, train))
    assert unseen == expected and unseen.keys() == cases.keys()
    assert shared.read(Tokenized(cases["0"][0])) == whole.read(Tokenized(cases["0"][0])) != {}


@pytest.mark.parametrize("error", [WorkerDied(-9), TimeoutError()])
def test_failed_training_leaves_the_checks_and_no_tagger(monkeypatch, error):
    def fail(*_):
        raise error

    monkeypatch.setattr("evomesh_memory.advisor.learners.tagger.train_apart", fail)
    model = fitted([case(n) for n in range(60)])
    assert (len(model.book.checks), best(model, parcel(60)["prompt"])) == (2, {})


def test_fit_that_was_running_does_not_bring_back_a_check_that_ended():
    model = fitted([case(n) for n in range(60)], learners=None)
    refit = model.plan_refit()
    teach(model, [case(60, town="elsewhere")])
    model.adopt(refit())
    assert [check.path for check in model.book.checks] == [ORDER]


def test_values_that_a_case_took_from_an_answer_unchecked_are_not_learned():
    assert checked_values(
        '{"order": "AB-1", "town": "X"}', AnswerForm(kind="json"), {"order": True}
    ) == {ORDER: "AB-1"}


@pytest.mark.parametrize(("model_is_right", "wins"), [(True, "Oslo"), (False, "Rome")])
def test_member_is_believed_over_the_tagger_as_far_as_its_record_earns(model_is_right, wins):
    def asked(number):
        # The text cannot tell which of two towns is meant.
        one, other = (parcel(4 * n)["reference"]["town"] for n in (number, number + 1000))
        right, wrong = (one, other) if number % 3 else (other, one)
        known = Case(str(number), Wording(f"To {one} or {other}."), {TOWN: right}, graded=number)
        return known, says({TOWN: right if model_is_right else wrong})

    model = fitted(*zip(*map(asked, range(90)), strict=True))
    guess = guess_for(model, "To Rome or Oslo.")
    guess = guess.replace(proposals=tuple(one.replace(doubt=None) for one in guess.proposals))
    assert judge(guess, says({TOWN: "Oslo"}), model.calibration).values == {TOWN: wins}


def test_run_of_fresh_grades_against_the_tagger_is_a_change_of_rule():
    model = fitted([case(n) for n in range(60)])
    assert not tagger_doubts(model, parcel(0)["prompt"])
    teach(model, [case(60, town=None)])
    assert tagger_doubts(model, parcel(60)["prompt"]) == {"unlike"}
    assert not tagger_doubts(model, parcel(0)["prompt"])
    teach(model, [case(number, town=None) for number in (64, 68, 72)])
    assert tagger_doubts(model, parcel(0)["prompt"]) == {"changed"}


def test_removed_case_leaves_no_tagger_even_from_a_fit_that_was_running():
    model = fitted([case(n) for n in range(60)])
    refit = model.plan_refit()
    model.remove("3")
    model.adopt(refit())
    assert not any(one.crf.models for one in model.fitted.learners if one.name == "tagger")


CHECKS = (FieldCheck(path=TOWN, quoted=True), FieldCheck(path=ORDER, pattern="[0-9]{4}"))


def test_value_that_differs_in_case_or_spacing_takes_the_texts_spelling():
    assert as_written(CHECKS, '{"town": "new  york"}', "To New York.") == {TOWN: "New York"}
    assert as_written(CHECKS, '{"town": "york"}', "To Yorkshire.") == {}


def test_second_try_may_only_quote_and_is_never_forced_into_a_form():
    answer = json.dumps({"town": "Rome", "order": "12345"})
    assert list(complaints(CHECKS, answer, "To Oslo")) == [TOWN, ORDER]
    fields = second_try_schema(CHECKS, answer, "To Oslo")["properties"]
    assert fields["town"]["enum"] == [None, "To", "To Oslo", "Oslo"]
    assert fields["order"] == {"type": ["string", "null"]}
    long_text = " ".join(map(str, range(5000)))
    assert "enum" not in second_try_schema(CHECKS, answer, long_text)["properties"]["town"]


def test_second_try_counts_only_where_it_passes():
    first, second = '{"town": "Rome", "order": "2"}', '{"town": "Oslo", "order": "1"}'
    assert passing_values(second, CHECKS, first, "To Oslo") == {TOWN: "Oslo"}
    assert passing_values("No.", CHECKS, first, "To Oslo") == {}


@pytest.mark.parametrize(
    ("first", "second", "counts"),
    [
        ("12345", "1234", False),
        ("12345", None, False),
        ("no. 9876", "9876", True),
        ("0", None, True),
    ],
)
def test_quote_of_a_new_form_is_neither_cut_nor_dropped_to_fit(first, second, counts):
    first, reply = (json.dumps({"order": value}) for value in (first, second))
    passing = passing_values(reply, CHECKS, first, "Order 12345, no. 9876")
    assert passing == ({ORDER: second} if counts else {})


def test_mended_answer_must_fit_the_schema():
    schema = {"properties": {"town": {"type": "string"}}}
    optional, required = (
        AnswerForm(kind="json", json_schema=schema | more) for more in ({}, {"required": ["town"]})
    )
    assert with_values('{"town": "Rome"}', {TOWN: None}, optional) == "{}"
    assert with_values('{"town": "Rome"}', {TOWN: None}, required) is None


def test_numbers_and_dates_are_checked_and_tagged_in_the_texts_own_forms():
    def bill(n):
        total, day, month = 1000.5 + 37 * n, n % 28 + 1, ("March", "April")[n % 2]
        text = f"Bill {n + 300} comes to {total:,.2f} and is due on {day} {month}, thanks."
        truth = {("total",): total, ("due",): f"2025-0{3 + n % 2}-{day:02}"}
        return Case(str(n), Wording(text), truth, graded=n)

    fields = {"total": {"type": "number"}, "due": {"type": "string", "format": "date"}}
    model = job_model(AnswerForm(kind="json", json_schema={"properties": fields}))
    teach(model, [bill(n) for n in range(60)], ())
    model = refitted(model)
    text = "Bill 77 comes to 9,249.50 and is due on 30 March, thanks."
    right = {"total": 9249.5, "due": "2025-03-30"}
    assert best(model, text) == {(name,): value for name, value in right.items()}
    assert best(model, text.replace("March", "March 2031")).get(("due",)) != right["due"]
    checks, wrong = model.book.checks, json.dumps({"total": 9249.05, "due": "2025-03-03"})
    assert not complaints(checks, json.dumps(right), text)
    assert complaints(checks, wrong, text).keys() == {("total",), ("due",)}
    assert second_try_schema(checks, wrong, text)["properties"]["total"]["type"][0] == "number"
    assert passing_values(json.dumps(right), checks, wrong, text) == best(model, text)
