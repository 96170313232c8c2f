from dataclasses import replace
from itertools import product

import pytest

from evomesh.answers.spec.form import AnswerForm
from evomesh.messages.assessment import WHOLE
from evomesh_memory.advisor.cases.store import Case
from evomesh_memory.advisor.cases.wording import Wording
from tests.support.job_models import guess_for, job_model, refitted, teach

WORDINGS = {
    "billing": "I was charged twice for order {}",
    "shipping": "Where is the parcel with my order {}",
}
TEAMS = [*WORDINGS, "safety"]
ODD = "I was charged twice for order 77"
SHAPES = {
    "label": (AnswerForm(kind="choice", choices=TEAMS), lambda team: {WHOLE: team}),
    "set": (
        AnswerForm(
            kind="json",
            json_schema={"type": "array", "uniqueItems": True, "items": {"enum": TEAMS}},
        ),
        lambda team: {WHOLE: [team]},
    ),
    "field": (
        AnswerForm(
            kind="json", json_schema={"type": "object", "properties": {"to": {"enum": TEAMS}}}
        ),
        lambda team: {("to",): team},
    ),
}


def loaded(name, text, values):
    return Case(name, Wording(text), values, graded=1, is_loaded=True)


def taught(*more, shape="label"):
    form, values = SHAPES[shape]
    rows = product(range(1000, 1200, 7), WORDINGS)
    cases = [loaded(f"{t}{n}", WORDINGS[t].format(n), values(t)) for n, t in rows]
    return refitted(teach(job_model(form), [*cases, *more]))


def support(model, label):
    [proposal] = guess_for(model, ODD).proposals
    return next(one.signals for one in proposal.candidates if one.value == label)


@pytest.mark.parametrize("shape", SHAPES)
def test_only_the_wrong_label_is_a_suspect(shape):
    values = SHAPES[shape][1]
    model = taught(loaded("odd", ODD, values("shipping")), shape=shape)
    [(case, suspect)] = model.book.suspects.by_case.items()
    assert (case, {suspect.part: suspect.likelier}) == ("odd", values("billing"))


def test_memory_leans_less_on_a_suspect_until_a_person_keeps_it():
    odd = loaded("odd", ODD, {WHOLE: "shipping"})
    model = taught(odd)
    before = support(model, "shipping")
    after = support(teach(model, [replace(odd, is_loaded=False)]), "shipping")
    assert all(before[name] < 0.7 * after[name] for name in ("kernel", "repeats"))
    assert not refitted(model).book.suspects.by_case


@pytest.mark.parametrize(("others", "is_listed"), [(1, False), (6, True)])
def test_label_with_few_examples_keeps_its_weight(others, is_listed):
    odd = loaded("odd", ODD, {WHOLE: "safety"})
    fires = [loaded(str(n), f"My oven {n} caught fire", odd.values) for n in range(others)]
    suspects = taught(odd, *fires).book.suspects
    assert (bool(suspects.of(odd)), suspects.discounted([odd])) == (is_listed, [])
