"""The tagger answers alone only if its values are whole and have no rival in the text."""

from dataclasses import replace
from random import Random

import numpy as np
import pytest

from evomesh.answers.spec.form import AnswerForm
from evomesh.config.settings import Settings
from evomesh_memory.advisor.cases.features import NGRAM_SIZE
from evomesh_memory.advisor.cases.store import Case
from evomesh_memory.advisor.cases.wording import Wording
from evomesh_memory.advisor.confidence.decision import is_sure, judge
from evomesh_memory.advisor.learners.crf.training import train
from tests.support.job_models import guess_for, job_model, refitted, says, teach

FIRST = ["Ada", "Omar", "Grace", "Ivan", "Mei", "Tom", "Sara", "Luc", "Nina", "Raj", "Eva", "Jon"]
LAST = ["Marsh", "Khan", "Hopper", "Petrov", "Lin", "Reed", "Cohen", "Diaz", "Berg", "Okafor"]
ENGLISH = [
    "Please pay {name} {amount} today.",
    "Send {amount} to {name}.",
    "We owe {name} {amount}",
]
TOWNS = "北京 上海 广州 深圳 成都 杭州 武汉 西安 南京 重庆 哈尔滨 石家庄"
CHINESE = ["请把订单{order}寄到{town}。", "我在{town}，订单{order}还没到。"]  # noqa: RUF001
THAI = "กรุงเทพ เชียงใหม่ ภูเก็ต ขอนแก่น พัทยา หาดใหญ่ ลำปาง น่าน ตราด ระยอง สงขลา"


def embed(_):
    """To it all texts are alike, so that only the tagger can doubt."""
    return np.eye(NGRAM_SIZE, dtype=np.float32)[0]


def taught(wordings, **draw):
    dice, cases = Random(0), []
    for n in range(150):
        values = {name: one(dice) for name, one in draw.items()}
        text = dice.choice(wordings).format(**values)
        cases.append(Case(str(n), Wording(text), {(k,): v for k, v in values.items()}, graded=1))
    schema = {"type": "object", "properties": {name: {"type": "string"} for name in draw}}
    with pytest.MonkeyPatch.context() as patch:  # which saves a process
        patch.setattr("evomesh_memory.advisor.learners.tagger.train_apart", train)
        return refitted(
            teach(job_model(AnswerForm(kind="json", json_schema=schema)), cases, embed=embed)
        )


def vouched(model, text):
    """Gives the values that the tagger does not doubt."""
    tagger = next(one for one in model.fitted.learners if one.name == "tagger")
    found = tagger.propose(model.book, model.book.query(text, embed(text)))
    return {one.part[0]: one.candidates[0].value for one in found if not one.rivals}


def own_answer(model, text):
    guess = guess_for(model, text, embed)
    assert is_sure(guess, model.calibration, thrift=0.04)
    return {path[0]: v for path, v in judge(guess, None, model.calibration).values.items()}


@pytest.fixture(scope="module")
def payments():
    return taught(
        ENGLISH,
        name=lambda dice: f"{dice.choice(FIRST)} {dice.choice(LAST)}",
        amount=lambda dice: f"${dice.randrange(1, 900)}.{dice.randrange(10, 99)}",
    )


@pytest.mark.parametrize("wording", ENGLISH)
@pytest.mark.parametrize(
    ("field", "whole"),
    [
        *(("amount", one) for one in ("-$45.10", "$1.25 million", "$1.25k", "($45.10)")),
        *(("amount", one) for one in ("US$45.10", "$1,245.10", "minus $45.10", "$45.10-$50.20")),
        *(("name", one) for one in ("Jean-Luc Marsh", "Ada O'Reed", "Mary Eva Lin", "Tom Lin Jr")),
        *(("name", one) for one in ("Eva van der Berg", "Ada Marsh-Diaz", "Tom Reed III")),
    ],
)
def test_part_of_a_longer_value_is_doubted(payments, wording, field, whole):
    text = wording.format(**{"name": "Ada Lin", "amount": "$7.50", field: whole})
    assert vouched(payments, text).get(field, whole) == whole


@pytest.mark.parametrize(
    ("field", "more"),
    [
        ("name", "Sorry, I meant Omar Khan."),
        ("name", "No, wait, it goes to Zelda."),
        ("amount", "Make that $17.20."),
        ("amount", "Or rather 80."),
    ],
)
def test_value_with_a_rival_is_doubted(payments, field, more):
    assert field not in vouched(payments, f"Send $7.50 to Ada Lin. {more}")


@pytest.mark.parametrize(
    ("said", "stands", "is_trusted"),
    [("Zelda", "Zelda", False), ("Ada Lin", "Ada Lin", True), ("Ada", "Ada Lin", False)],
)
def test_model_settles_a_rival_and_a_dispute_is_not_trusted(payments, said, stands, is_trusted):
    guess = guess_for(payments, "Send $7.50 to Ada Lin. Ask my aunt Zelda why.", embed)
    assert not is_sure(guess, payments.calibration, thrift=1)
    team = replace(says({("name",): said, ("amount",): "$7.50"}), labelled={})
    verdict = judge(guess, team, payments.calibration)
    assert (verdict.values["name",], verdict.confidence >= Settings().review.below) == (
        stands,
        is_trusted,
    )


def test_new_values_and_harmless_words_are_not_doubted(payments):
    values = {"name": "Zelda Quill", "amount": "$7.50"}
    assert own_answer(payments, "Send $7.50 to Zelda Quill.") == values
    for text in (
        "Hello! Send $7.50 to Zelda Quill, thanks a lot.",
        "Send $7.50 to Zelda Quill. Yes, $7.50!",
    ):
        assert vouched(payments, text) == values


def test_scripts_without_spaces_are_tagged_and_doubted_alike():
    def order(dice):
        return f"AB-{dice.randrange(1000, 9999)}"

    model = taught(CHINESE, order=order, town=lambda dice: dice.choice(TOWNS.split()))
    assert own_answer(model, "请把订单AB-4410寄到长沙。") == {"order": "AB-4410", "town": "长沙"}
    assert "town" not in vouched(model, "请把订单AB-4410寄到北京。不对。是上海。")
    model = taught(
        ["ส่ง{order}ไปที่{town}ด้วย"], order=order, town=lambda dice: dice.choice(THAI.split())
    )
    assert own_answer(model, "ส่งAB-4410ไปที่ภูเก็ตด้วย") == {"order": "AB-4410", "town": "ภูเก็ต"}
