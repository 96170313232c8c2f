"""Which later answers go with a forgotten task, and which stay."""

import json

import pytest
from sqlalchemy import select

from evomesh.api.control import ToForget
from evomesh.api.review import QueueFilter
from evomesh.errors import Conflict, NotFound
from evomesh.messages.requests import ForgetRequest, QueueQuery
from evomesh_memory.database.rows import ERASURE
from evomesh_memory.database.schema import cases, metadata
from evomesh_memory.ledger.forgetting import erasing as forgetting
from evomesh_memory.reports.queue import read_queue

STOCK = "Your parcel leaves tomorrow."
NOTE = {"type": "object", "properties": {"note": {"type": "string"}, "n": {"type": "integer"}}}


def ask(evidence, task_id, prompt, answer=STOCK, shown=(), **fields):
    """Gives the uid of the task, which has been answered."""
    fields = {"choices": ()} | fields
    return evidence.answer(task_id, prompt=prompt, answer=answer, shown=shown, **fields).case


def forget(evidence, *ids, **others):
    request = ForgetRequest(tenant="default", wanted=ToForget(ids=ids, **others))
    return evidence.write(forgetting.forget, request)[0]


def finish(evidence):
    evidence.write(lambda db: forgetting.end_scrub(db, db.value(ERASURE)))


def results(evidence):
    return dict(evidence.read(lambda db: db.all(select(cases.c.id, cases.c.result))))


def erased(evidence):
    return {name for name, result in results(evidence).items() if result.erased}


def everything(evidence):
    return repr(evidence.read(lambda db: [db.all(select(t)) for t in metadata.tables.values()]))


def test_like_tasks_keep_their_answers_and_a_chain_of_quotations_goes(evidence):
    last = first = ask(evidence, "first", "Where is the parcel of Ms Quill?")
    for number in range(10):
        last = ask(
            evidence, f"like{number}", f"Where is the parcel of Ms No{number}?", shown=[last]
        )
    quoter = ask(evidence, "quoter", "And mine?", "It goes with Ms Quill's.", [first])
    second = ask(evidence, "second", "Mine?", "QUILL has it.", [quoter])
    ask(evidence, "third", "Mine too?", shown=[second])
    ask(evidence, "stranger", "What do I write with?", "A quill.")
    before = results(evidence)

    assert forget(evidence, "first").erased_answers == 2
    after = results(evidence)
    assert {name for name in after if after[name] != before[name]} == {"quoter", "second"}
    gone = after["quoter"]
    assert (gone.answer, gone.erased, gone.needs_review, gone.confidence) == ("", True, True, None)
    assert "erased" in gone.review_reason
    assert "Quill" not in everything(evidence) and "QUILL" not in everything(evidence)
    queue = evidence.read(read_queue, QueueQuery(tenant="default", filter=QueueFilter(limit=20)))
    assert {task.id for task in queue.tasks} == after.keys() - {"quoter", "second"}
    with pytest.raises(Conflict, match="erased"):
        evidence.tell("quoter", "Soon.")


@pytest.mark.parametrize(
    ("own", "other", "quotation", "harmless"),
    [
        ("Card 4111 1111", "Card 5500 1111", "It ends with 4111.", "Card 1111 and 41112."),
        ("Card 4111-2222", "Card 4111 or 2222", "41112222", "4111"),
        ("Pay 1,249.50", "Pay 1 or 249 or 50", "1249.5", "1 and 50"),
        ("Order AB4410", "Order AB5000", "No. 4410", "AB5000"),
        ("Karte ٤١١١", "Karte", "4111", "Karte"),
        ("Frau Müller-Straß", "Frau Ott", "MULLER", "Frau"),
        ("Frau Müller", "Frau Ott", json.dumps({"note": "To\nMüller"}), '{"note": null}'),
        ("Frau Quill, null", "Frau Ott", json.dumps({"note": "To\nQuill"}), '{"note": null}'),
        ("王小明的包裹在哪里", "王小红和李小明的包裹在哪里", "已通知王小明了", "您的包裹明天发出"),
        ("タナカの荷物はどこですか", "スズキの荷物はどこですか", "タナカ様へ", "荷物は明日です"),
        ("김민수의 소포는 어디", "이서연의 소포는 어디", "김민수님께", "소포는 내일"),
        ("พัสดุของสมชายอยู่ไหน", "พัสดุของมาลีอยู่ไหน", "แจ้งคุณสมชายแล้ว", "พัสดุจะส่งพรุ่งนี้"),
    ],
)
def test_a_quotation_is_known_however_it_is_spelt(evidence, own, other, quotation, harmless):
    source = ask(evidence, "source", own)
    ask(evidence, "quoter", other, quotation, [source])
    ask(evidence, "harmless", other, harmless, [source])
    forget(evidence, "source")
    assert erased(evidence) == {"quoter"}


def test_references_and_feedback_are_particular_but_a_choice_or_a_reference_stays(evidence):
    source = ask(evidence, "source", "Who?", reference="Ash")
    evidence.tell("source", "Birch or Cedar or Elm")
    for name in ("Ash", "Birch"):
        ask(evidence, name, "Who?", name, [source])
    ask(evidence, "choice", "Who?", "Cedar", [source], choices=("Cedar", "Fir"))
    ask(evidence, "right", "Who?", "Elm", [source], reference="Elm")
    forget(evidence, "source")
    assert erased(evidence) == {"Ash", "Birch"}


def test_a_correction_of_one_field_does_not_keep_the_quotation_in_another(evidence):
    source = ask(evidence, "source", "For Ms Quill")
    ask(evidence, "json", "For me", '{"note": "Ask Quill", "n": 1}', [source], schema=NOTE)
    evidence.tell("json", {"n": 2})
    forget(evidence, "source")
    assert erased(evidence) == {"json"}
    assert "Quill" not in everything(evidence)


@pytest.mark.parametrize("together", [True, False])
def test_a_word_of_two_tasks_goes_with_the_last_of_them(evidence, together):
    one = ask(evidence, "one", "Is your parcel for Quill?", user="ann")
    ask(evidence, "two", "Does your man Quill come tomorrow?", user="ann")
    ask(evidence, "other", "Is your parcel for me?")
    quoter = ask(evidence, "quoter", "Who?", "Quill.", [one])
    ask(evidence, "second", "Who?", "Quill!", [quoter])
    ask(evidence, "stock", "When?", shown=[one])  # it never saw the task that has "tomorrow"
    if not together:
        assert forget(evidence, "one").erased_answers == 0
        finish(evidence)
    assert forget(evidence, users=["ann"]).erased_answers == 2
    assert erased(evidence) == {"quoter", "second"}


def test_an_answer_that_was_on_its_way_is_judged_by_the_same_rule(evidence):
    source = ask(evidence, "source", "For Ms Quill")
    forget(evidence, "source")
    ask(evidence, "quoter", "For me", "Ask Quill.", [source])
    ask(evidence, "stock", "For me", shown=[source])
    assert erased(evidence) == {"quoter"}


def test_names_that_match_nothing_are_told(evidence):
    for name in ("ann", "bo"):
        ask(evidence, name, "Hello", user=name, tags=["greeting"])
    with pytest.raises(NotFound):
        forget(evidence, "nobody", tags=["ann"], users=["greeting"])
    forgotten = forget(evidence, "nobody", tags=["ann"], users=["ann", "cy"])
    assert (forgotten.tasks, forgotten.unmatched) == (("ann",), ("nobody", "ann", "cy"))
    assert results(evidence).keys() == {"bo"}


@pytest.mark.parametrize(
    ("prompt", "quotation"),
    [
        (r"CORP\nakamura cannot log in.", "Ask Nakamura."),
        (r"I lost C:\Users\tanaka.", "As with Tanaka."),
        ("Robertson cannot log in.", json.dumps({"a": r"See D:\robertson."})),
        (r"The log says hello\nQuill.", "Ask Quill."),
    ],
)
def test_name_after_a_backslash_is_known_in_a_quotation(evidence, prompt, quotation):
    first = ask(evidence, "first", prompt, reference=json.dumps({"note": "Done.\nThanks"}))
    ask(evidence, "quoter", "Help me, thanks.", quotation, [first])
    ask(evidence, "polite", "Help me too.", json.dumps({"a": "Yes.\nThanks"}), [first])
    forget(evidence, "first")
    assert erased(evidence) == {"quoter"}
