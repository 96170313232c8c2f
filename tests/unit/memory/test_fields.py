import json
from dataclasses import replace

import pytest

from evomesh.answers.spec.checks import FieldCheck, complaints, with_values
from evomesh.answers.spec.form import AnswerForm
from evomesh.hosting.workers import WorkerDied
from evomesh_agents.holding import as_written, passing_values, second_try_schema
from evomesh_memory.advisor.learners.fields.checks import common_form, learn_checks
from evomesh_memory.advisor.learners.fields.extraction import Extraction, TeamValues, checked_values
from evomesh_memory.advisor.learners.fields.model import FieldModel
from evomesh_memory.advisor.learners.fields.tagger import Tokenized
from evomesh_memory.advisor.learners.fields.training import train
from tests.support.parcels import parcel

ORDER, TOWN = ("order",), ("town",)


def case(number, **changes):
    task = parcel(number)
    truth = {(name,): value for name, value in (task["reference"] | changes).items()}
    return Extraction(task["prompt"], truth, time=number)


def fitted(cases):
    model = FieldModel(tags=True)
    for number, one in enumerate(cases):
        model.put(str(number), one)
    model.plan_refit()()()
    return model


def best(model, text):
    return {path: next(iter(chances)) for path, chances in model.read(text).items()}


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
    model.put("slip", case(400, town="elsewhere"))
    assert TOWN in {check.path for check in model.fitted.checks}
    model.put("again", case(401, town="elsewhere"))
    assert [check.path for check in model.fitted.checks] == [ORDER]
    assert model.read(parcel(402)["prompt"]) == {}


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
    assert model.read("word " * 1000) == {}


def test_field_that_many_references_leave_out_is_not_tagged():
    cases = [case(n) for n in range(80)]
    model = fitted([replace(c, truth={p: v for p, v in c.truth.items() if v}) for c in cases])
    assert model.read(cases[0].text) == {}
    assert not model.fitted.is_complete


def test_tagger_writes_no_value_as_the_references_do():
    cases = {str(n): case(n) for n in range(60)}
    blank = {one: (c.text, c.truth | {TOWN: c.truth[TOWN] or ""}) for one, c in cases.items()}
    reading = train(blank, [ORDER, TOWN], [])[0].read(Tokenized("Thank you."))
    assert "" in reading[TOWN].keys() - reading[ORDER].keys()
    assert None in reading[ORDER].keys() - reading[TOWN].keys()


def test_rare_field_whose_values_are_no_whole_tokens_is_not_tagged():
    cases = {str(n): ("请寄到北京。", {TOWN: None if n % 20 else "北京"}) for n in range(40)}
    assert not train(cases, [TOWN], [])[0].models


def test_field_of_an_object_that_may_be_null_is_left_to_the_models():
    cases = [case(n) for n in range(0, 160, 4)]
    model = fitted([replace(c, truth={("to", "town"): c.truth[TOWN]}) for c in cases])
    text = parcel(160)["prompt"]
    assert model.read(text)
    model.put("null", Extraction(text, {("to",): None}, time=160))
    assert model.misreads("null")
    model.plan_refit()()()
    assert model.read(text) == {}


@pytest.mark.parametrize("error", [WorkerDied(-9), TimeoutError()])
def test_failed_training_leaves_the_checks_and_no_tagger(monkeypatch, error):
    def fail(*_):
        raise error

    monkeypatch.setattr("evomesh_memory.advisor.learners.fields.model.train_apart", fail)
    model = fitted([case(n) for n in range(60)])
    assert (len(model.fitted.checks), model.fitted.tagger) == (2, None)


def test_fit_that_was_running_does_not_bring_back_a_check_that_ended():
    model = FieldModel(tags=False)
    for number in range(60):
        model.put(str(number), case(number))
    refit = model.plan_refit()
    model.put("new", case(60, town="elsewhere"))
    refit()()
    assert [check.path for check in model.fitted.checks] == [ORDER]


def test_values_that_a_case_took_from_an_answer_unchecked_are_not_learned():
    assert checked_values('{"order": "AB-1", "town": "X"}', {"order": True}) == {ORDER: "AB-1"}


@pytest.mark.parametrize(("model_is_right", "wins"), [(True, "Oslo"), (False, "Rome")])
def test_member_is_believed_over_the_tagger_as_far_as_its_record_earns(model_is_right, wins):
    def asked(number):
        # The text cannot tell which of two towns is meant.
        one, other = (parcel(4 * n)["reference"]["town"] for n in (number, number + 1000))
        right, wrong = (one, other) if number % 3 else (other, one)
        said = {TOWN: right if model_is_right else wrong}
        team = TeamValues(said, (("m", said),))
        return Extraction(f"To {one} or {other}.", {TOWN: right}, team, time=number)

    model, text, said = fitted([asked(n) for n in range(90)]), "To Rome or Oslo.", {TOWN: "Oslo"}
    scales, team = model.fitted.scales, TeamValues(said, (("m", said),))
    assert scales.with_team(TOWN, model.read(text)[TOWN], team, text)[0][0] == wins


def test_run_of_fresh_grades_against_the_tagger_is_a_change_of_rule():
    model = fitted([case(n) for n in range(60)])
    assert not model.has_changed
    for number in (60, 64, 68, 72):
        model.put(str(number), case(number, town=None))
    assert model.has_changed
    assert model.misreads("60")
    assert not model.misreads("0")


def test_removed_case_leaves_no_tagger_even_from_a_fit_that_was_running():
    model = fitted([case(n) for n in range(60)])
    refit = model.plan_refit()
    model.remove("3")
    refit()()
    assert model.fitted.tagger is None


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
