"""Memory keeps its answer to itself where its cases do not speak for a task."""

from itertools import cycle, islice, product

import pytest

from tests.support.local_pool import LocalPool
from tests.support.scripted_model import ScriptedModel
from tests.support.scripts import agreeable

pytestmark = pytest.mark.slow

SUBJECTS = {
    "close": [
        "Close my savings account",
        "Please close my current account",
        "I want to close my account",
        "I don't need this account, so close it",
    ],
    "billing": [
        "I was charged twice for my order",
        "There is a double charge on my statement",
        "Send me a copy of my invoice",
        "My invoice shows the wrong address",
    ],
    "shipping": [
        "My parcel is late",
        "Where is my parcel",
        "My delivery is delayed",
        "When will my parcel arrive",
    ],
    "cards": [
        "I lost my card",
        "My card is lost",
        "My card has expired",
        "I need a new PIN for my card",
    ],
}
ENDINGS = (".", ", please.", ", thanks.", " today.", ", can you help?", ". It is urgent.")
TICKETS = [
    (f"{texts[n]}{ending}", label)
    for ending, n, (label, texts) in product(ENDINGS, range(4), SUBJECTS.items())
]
CHOICES = [*SUBJECTS, "keep", "refunds", "fraud", "none_of_these"]
FOOTER = " ".join(
    f"This message and its {thing} are {state}, and meant only for the person named above."
    for thing in ("attachments", "contents", "enclosures", "links", "images")
    for state in ("confidential", "privileged", "protected", "monitored")
)


class Desk:
    """A pool whose model gives whatever answer the test has set."""

    def __init__(self, pool, model):
        self.pool, self.model = pool, model

    def job(self, niche, cases=TICKETS, **fields):
        self.fields = {"niche": niche, "choices": CHOICES, **fields}
        examples = [{"prompt": text, "reference": label, **self.fields} for text, label in cases]
        self.pool.post("/v1/cases", {"cases": examples})

    def ask(self, prompt, model_says, **fields):
        self.model.script = lambda request: (
            {"answer": model_says} if request.fields == {"answer"} else agreeable(request)
        )
        return self.pool.solve(prompt, **self.fields | fields)

    def answers_alone(self, prompt, label):
        result = self.ask(prompt, "none_of_these")
        return (result["path"], result["answer"]) == ("recall", label)


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    toml = "lifecycle.every = 0\ncodream.enabled = false\nmeta = {evaluate = false, every = 0}"
    folder = tmp_path_factory.mktemp("desk")
    with (
        ScriptedModel(agreeable) as model,
        LocalPool(folder, model, toml, agents=3, embedding=None) as pool,
    ):
        yield Desk(pool, model)


def test_ordinary_ticket_is_answered_from_memory_with_its_grounds(desk):
    desk.job("plain")
    result = desk.ask("My parcel is late, can you help please?", "none_of_these")
    assert (result["path"], result["answer"], result["team"]) == ("recall", "shipping", [])
    assert result["confidence"] > 0.9
    assert not result["needs_review"]
    assert result["tokens"] == {"prompt": 0, "completion": 0}
    assert {desk.pool.get(f"/v1/cases/{one}")["label"] for one in result["cases"]} == {"shipping"}
    runners_up = [one["confidence"] for one in result["alternatives"]]
    assert runners_up == sorted(runners_up, reverse=True)
    assert 0 < len(runners_up) <= 3


@pytest.mark.parametrize(
    "prompt",
    [
        "Don't close my savings account.",
        "Please never close my current account.",
        "I no longer want to close my account, thanks.",
        "Do NOT close my savings account today.",
    ],
)
def test_negation_leaves_the_answer_to_the_model(desk, prompt):
    desk.job("plain")
    assert desk.ask(prompt, "keep")["answer"] == "keep"


@pytest.mark.parametrize("instruction", ["Flag orders of 50 items or more.", "Flag large orders."])
@pytest.mark.parametrize("prompt", ["Order of 400 pens", "Order of two hundred pens"])
def test_other_amount_leaves_the_answer_to_the_model(desk, instruction, prompt):
    goods = ("pens", "mugs", "desks", "lamps", "chairs")
    orders = [(f"Order of {n} {thing}", "pass") for n, thing in product(range(2, 14), goods)]
    desk.job("orders", orders, choices=["pass", "flag"], instruction=instruction)
    assert desk.answers_alone("Order of 4 pens", "pass")
    assert desk.ask(prompt, "flag")["answer"] == "flag"


def test_shared_footer_does_not_decide_the_answer(desk):
    billed = [(f"{FOOTER} {text}", label) for text, label in TICKETS if label == "billing"]
    desk.job("footers", TICKETS + billed[:12])
    assert desk.ask(f"{FOOTER} My parcel is late.", "shipping")["answer"] == "shipping"


def test_rule_changed_in_the_middle_of_a_long_instruction_is_another_job(desk):
    rules = FOOTER * 2 + " Late parcels go to {}. " + FOOTER * 2
    desk.job("rules", instruction=rules.format("shipping"))
    assert desk.answers_alone("My parcel is late.", "shipping")
    result = desk.ask("My parcel is late.", "refunds", instruction=rules.format("refunds"))
    assert (result["answer"], result["confidence"]) == ("refunds", None)


@pytest.mark.parametrize(
    ("taught", "asked"),
    [
        (["ខ្ញុំត្រូវបានគិតប្រាក់ពីរដង", "សូមផ្ញើវិក្កយបត្រ", "វិក្កយបត្រខុស"], "កញ្ចប់របស់ខ្ញុំមកយឺត"),
        (["我被扣了两次钱", "请把发票发给我", "我的发票地址有误"], "我的包裹晚了"),
        (
            ["Minua veloitettiin kahdesti", "Minun laskuni on väärin", "Laskuni puuttuu"],
            "Minun pakettini on myöhässä",
        ),
    ],
    ids=["khmer", "chinese", "finnish"],
)
def test_language_with_few_cases_leaves_the_answer_to_the_model(desk, taught, asked):
    desk.job("languages", TICKETS + [(text, "billing") for text in taught])
    assert desk.ask(asked, "shipping")["answer"] == "shipping"


def test_corrections_against_the_old_cases_are_followed_or_marked_for_review(desk):
    desk.job("changed")
    for goods in ("shoes", "books", "coat", "lamp", "phone"):
        result = desk.ask(f"I was charged twice for my {goods}.", "billing")
        desk.pool.tell(result["id"], reference="refunds")
    desk.pool.settle()
    assert desk.ask("I was charged twice for my order!", "refunds")["answer"] == "refunds"
    assert desk.ask("I was charged twice for my order!", "billing")["needs_review"]
    assert desk.ask("There is a double charge on the main account.", "billing")["needs_review"]
    assert desk.answers_alone("Where is my parcel today?", "shipping")


def test_correction_counts_for_the_very_next_task(desk):
    desk.job("corrected")
    desk.pool.tell(desk.ask("My card is lost today.", "cards")["id"], reference="fraud")
    desk.pool.settle()
    assert desk.ask("My card is lost today.", "cards")["answer"] == "fraud"


def test_answer_that_was_called_wrong_is_not_given_from_memory_again(desk):
    desk.job("rejected")
    desk.pool.tell(desk.ask("I lost my card today!", "cards")["id"], reward=0)
    desk.pool.settle()
    assert desk.ask("I lost my card today!", "fraud")["answer"] == "fraud"


def test_new_choice_leaves_the_answer_to_the_model(desk):
    desk.job("plain")
    result = desk.ask("I lost my card.", "lost_card", choices=[*CHOICES, "lost_card"])
    assert result["answer"] == "lost_card"


def test_added_lesson_outranks_the_older_cases_that_it_bears_on(desk):
    desk.job("lesson")
    assert desk.answers_alone("I lost my card.", "cards")
    desk.pool.post("/v1/lessons", {"text": "Lost cards go to fraud.", "niche": "lesson"})
    assert desk.ask("I lost my card.", "fraud")["answer"] == "fraud"
    assert desk.answers_alone("My parcel is late.", "shipping")


def test_message_from_outside_the_subject_goes_to_the_model_and_is_marked_for_review(desk):
    desk.job("plain")
    assert desk.ask("Which cable fits my TV?", "none_of_these")["answer"] == "none_of_these"
    assert desk.ask("Which cable fits my TV?", "shipping")["needs_review"]


def test_set_of_labels_is_answered_from_memory(desk):
    faults = {"late": "came late", "broken": "was broken", "wrong": "was the wrong colour"}
    sets = [["late"], ["broken"], ["wrong"], ["late", "broken"], ["late", "wrong"]]
    goods = ("lamp", "mug", "desk", "chair", "vase", "phone", "kettle", "clock", "mirror")
    complaints = [
        (f"My {thing} {' and '.join(map(faults.get, labels))}.", labels)
        for thing, labels in islice(zip(cycle(goods), cycle(sets)), 45)
    ]
    schema = {"type": "array", "items": {"enum": list(faults)}, "uniqueItems": True}
    desk.job("sets", complaints, choices=[], schema=schema)
    assert desk.answers_alone("My lamp was broken and came late.", '["broken", "late"]')


def test_job_with_one_label_in_its_cases_asks_about_every_new_text(desk):
    desk.job("one-label", [(text, "ok") for text, _ in TICKETS], choices=["ok", "fraud"])
    for text in ("My card was used by a thief.", "There is a charge that I never made."):
        assert desk.ask(text, "fraud")["answer"] == "fraud"


def test_choice_with_few_cases_keeps_a_share_of_the_chance(desk):
    goods = ("oven", "kettle", "heater", "toaster", "dryer", "fridge", "lamp")
    faults = ("stopped working", "does not start", "makes a noise", "broke down", "needs mending")
    repairs = [(f"My {thing} {fault}.", "repairs") for thing, fault in product(goods, faults)]
    safety = [("The plug gave me a shock.", "safety"), ("Smoke came out of it.", "safety")]
    choices = [*SUBJECTS, "repairs", "safety"]
    desk.job("rare", TICKETS + repairs + safety, choices=choices)
    for text in ("My oven stopped working and caught fire.", "My kettle broke down and exploded."):
        assert desk.ask(text, "safety")["answer"] == "safety"
    assert desk.answers_alone("My parcel is late, can you help please?", "shipping")


def test_sentence_with_another_label_is_not_lost(desk):
    schema = {"type": "array", "items": {"enum": list(SUBJECTS)}, "uniqueItems": True}
    desk.job("one-each", [(text, [label]) for text, label in TICKETS], choices=[], schema=schema)
    text = "There is a double charge on my statement, can you help? Late parcel too."
    assert desk.ask(text, ["billing", "shipping"])["answer"] == '["billing", "shipping"]'
