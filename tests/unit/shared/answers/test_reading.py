import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from evomesh.answers.spec.form import AnswerForm
from evomesh.kinds.answers import read_answer
from evomesh.kinds.registry import kind_of

MATH, SHORT, CODE, TEXT, JSON = (
    AnswerForm(kind=kind) for kind in ("math", "short", "code", "text", "json")
)
INTENTS = AnswerForm(
    kind="choice", choices=("card_arrival", "Refund_late", "top_up", "top_up_fee?")
)
LETTERS = AnswerForm(
    kind="choice", choices=("(A)", "(B)", "(C)"), option_texts=("Rome", "Paris", "New York")
)
PERSON = {"type": "object", "properties": {"age": {"type": "integer"}}, "required": ["age"]}
FORMS = [MATH, SHORT, CODE, TEXT, JSON, INTENTS, LETTERS]
ADD = "def add(a, b):\n    return a + b"


def json_form(schema):
    return AnswerForm(kind="json", json_schema=schema)


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("9 * 2 = 18\nAnswer: 18", "18"),
        ("**Final answer:** 18.", "18"),
        ("**Answer: 18**", "18"),
        ("**Answer**: **18** eggs", "18"),
        ("### Final Answer\n\n18\n\nThat took 3 steps.", "18"),
        ("#### 1. Eggs\nShe has 9.\n#### 18", "18"),
        ("She has 9 left.\nA: 18", "18"),
        ("<answer>18</answer>", "18"),
        ('{"steps": "9 * 2", "answer": 18}', "18"),
        ("```\nAnswer: 18\n```", "18"),
        ("Answer: 16\nWait, 2 more. The final answer is 18.", "18"),
        ("$\\boxed{18}$\nThe answer is consistent with step 2.", "18"),
        ("Answer: Let's think.\n9 are left.\nSo the answer is 18.", "18"),
        ("Answer: Let me work it out.\n9 are left.\nSo she earns 18 dollars.", "18"),
        ("Answer: She makes $18 a day.", "$18"),
        ("Answer: $18/day", "$18"),
        ("Answer: 18 dollars for 9 eggs", "18"),
        ("Answer: After 3 days she has 18 eggs.", "18"),
        ("Answer: 18 (9 eggs at $2 each)", "18"),
        ("The answer is 18, since 9 eggs sell for 2 each.", "18"),
        ("The answer is 18. Check: 18 / 2 = 9.", "18"),
        ("Answer: 9 x $2 = $18", "$18"),
        ("Answer: approximately 1,234.5 km", "1,234.5"),
        ("Answer: -3 degrees", "-3"),
        ("Answer: 1.5 million people", "1.5 million"),
        ("Answer: three apples", "three"),
        ("Answer: 25%", "25%"),
        ("答案是18。", "18"),
        ("She sells 9 eggs, so she makes 18 dollars.", "18"),
        ("She makes **18** dollars in 1 day.", "18"),
        ("So we get $\\boxed{\\frac{1}{2}}$.", "\\frac{1}{2}"),
        ("Answer:\n\\[\n\\frac{1}{2}\n\\]", "\\frac{1}{2}"),
        ("The area is \\(12\\pi\\) square units.", "12\\pi"),
        ("The roots are $\\boxed{1}$ and $\\boxed{-2}$.", "1, -2"),
        ("\\boxed{\\{1, 2\\}}", "\\{1, 2\\}"),
        ("Final Answer: The final answer is $x^2+1$. I hope it is correct.", "x^2+1"),
        ("Answer: 18 dollars or 20 dollars", "18 or 20"),
        ("Answer: no solution", "\\text{no solution}"),
    ],
)
def test_a_result_is_read_as_models_write_it(reply, answer):
    assert read_answer(reply, MATH) == answer
    assert read_answer(answer, MATH) == answer


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("Paris", "Paris"),
        ("It lies on the Seine.\nAnswer: Paris.", "Paris"),
        ('**Final Answer:** "Paris"\n\nI hope this helps!', "Paris"),
        ("The answer is **Paris**, on the Seine.", "Paris"),
        ("The capital of France is **Paris**.", "Paris"),
        ("\\boxed{\\text{Paris}}", "Paris"),
        ('```json\n{"answer": "Paris"}\n```', "Paris"),
        ("Answer: Vivendi S.A.", "Vivendi S.A."),
        ("Answer: Star Wars: A New Hope", "Star Wars: A New Hope"),
        ("Answer: C++", "C++"),
        ("Answer: __init__", "__init__"),
    ],
)
def test_a_short_answer_is_read_as_models_write_it(reply, answer):
    assert read_answer(reply, SHORT) == answer


@pytest.mark.parametrize(
    ("reply", "form", "choice"),
    [
        ('{"answer": "top_up"}', INTENTS, "top_up"),
        ("Card arrival.", INTENTS, "card_arrival"),
        ("`card-arrival`", INTENTS, "card_arrival"),
        ("Intent: refund_late", INTENTS, "Refund_late"),
        ("This is about a top up fee.", INTENTS, "top_up_fee?"),
        ("It is not top_up, it is card_arrival.", INTENTS, "card_arrival"),
        ("Maybe top_up?\n**Answer:** CARD_ARRIVAL", INTENTS, "card_arrival"),
        ("card_arrival\n\nIt says nothing of a top_up.", INTENTS, "card_arrival"),
        ("Answer: (B)", INTENTS, "Refund_late"),
        ("A. top_up", INTENTS, "top_up"),
        ("b", LETTERS, "(B)"),
        ("B) Paris", LETTERS, "(B)"),
        ("paris", LETTERS, "(B)"),
        ("(A) is wrong. So the answer is (B).", LETTERS, "(B)"),
        ("(A) is in Italy, so it is out.\nThat leaves (B).", LETTERS, "(B)"),
        ("The correct option is **B**.", LETTERS, "(B)"),
        ("The answer is B because A is in Italy.", LETTERS, "(B)"),
        ("A city on the Seine: option B", LETTERS, "(B)"),
        ("\\boxed{\\text{(B)}}", LETTERS, "(B)"),
        ("A: C", LETTERS, "(C)"),
        ('{"answer": 2.0}', AnswerForm(kind="choice", choices=("1", "2")), "2"),
        ("c++", AnswerForm(kind="choice", choices=("C", "C++", "C#")), "C++"),
        ("It is very good!", AnswerForm(kind="choice", choices=("good", "very good")), "very good"),
    ],
)
def test_a_choice_comes_back_as_the_task_spelled_it(reply, form, choice):
    assert read_answer(reply, form) == choice


@pytest.mark.parametrize(
    ("reply", "code"),
    [
        (ADD, ADD),
        (f"Here it is:\n```python\n{ADD}\n```\nEnjoy!", ADD),
        (f"Here: ```py\n{ADD}```", ADD),
        (f"```\n{ADD}", ADD),
        (f"```bash\npip install x\n```\n```python\n{ADD}\n```\n```python\nadd(1)\n```", ADD),
        (f"```python\nimport os\n```\nThen:\n```python\n{ADD}\n```", f"import os\n\n{ADD}"),
        ("1. Write:\n   ```python\n   def add(a, b):\n       return a + b\n   ```", ADD),
        (f"Sure, here it is.\n\n{ADD}\n\nIt adds two numbers.", ADD),
        (f"```python\r\n{ADD}\r\n```", ADD),
        (json.dumps({"answer": ADD}), ADD),
        (json.dumps({"answer": f"```python\n{ADD}\n```"}), ADD),
        ("```python\n    return a + b\n```", "    return a + b"),
        (
            '```python\ndef f():\n    return {"answer": 1}\n```',
            'def f():\n    return {"answer": 1}',
        ),
        ('```python\ndef f():\n    return "```"\n```', 'def f():\n    return "```"'),
        (
            '```python\ndef f():\n    """Use:\n    ```\n    f()\n    ```\n    """\n```',
            'def f():\n    """Use:\n    ```\n    f()\n    ```\n    """',
        ),
    ],
)
def test_code_is_read_without_its_prose_and_examples(reply, code):
    assert read_answer(reply, CODE) == code


@pytest.mark.parametrize(
    "reply", ['{"answer": {"age": 3}}', 'Here: {"age":3}', '{"why": "x", "answer": {"age": 3}}']
)
def test_json_is_read_with_or_without_the_answer_field(reply):
    assert read_answer(reply, json_form(PERSON)) == '{"age": 3}'


@pytest.mark.parametrize("reply", ['{"answer": {"answer": "x"}}', '{"answer": "x"}'])
def test_a_schema_may_have_its_own_field_named_answer(reply):
    schema = {"type": "object", "properties": {"answer": {"type": "string"}}}
    assert read_answer(reply, json_form(schema)) == '{"answer": "x"}'


@pytest.mark.parametrize(
    ("reply", "form", "advice"),
    [
        (" \n", TEXT, "empty"),
        ("I cannot work this out.", MATH, "Answer:"),
        ("Answer:", SHORT, "Answer:"),
        ("I am sorry, I cannot help.", CODE, "fence"),
        ("top_up or card_arrival", INTENTS, "one of the choices: card_arrival"),
        ("Not top_up.", INTENTS, "one of the choices"),
        ("It could be top_up.\nAnswer: other", INTENTS, "one of the choices"),
        ("Answer: (A) or (B)", LETTERS, "one of the choices"),
        ("Answer: (D)", LETTERS, "one of the choices"),
        ('{"answer": {"age": "3"}}', json_form(PERSON), r"at \$.age, '3' is not of type"),
    ],
)
def test_a_reply_with_no_answer_gets_advice(reply, form, advice):
    with pytest.raises(ValueError, match=advice):
        read_answer(reply, form)


@pytest.mark.parametrize(
    "schema",
    [
        {"properties": {"next": {"$ref": "#"}, "n": {"type": "integer"}}},
        {"$id": "urn:x", "properties": {"next": {"$ref": "#"}, "n": {"type": "integer"}}},
        {
            "$ref": "#/$defs/answer",
            "$defs": {"answer": {"properties": {"next": {"$ref": "#"}, "n": {"type": "integer"}}}},
        },
        {
            "properties": {"next": {"properties": {"n": {"$ref": "#/definitions/N"}}}},
            "definitions": {"N": {"type": "integer"}},
        },
        {
            "properties": {
                "n": {"type": "integer"},
                "next": {"properties": {"n": {"$ref": "#/properties/n"}}},
            }
        },
    ],
)
def test_references_in_a_schema_still_work_inside_the_reply(schema):
    before = json.dumps(schema)
    validator = Draft202012Validator(kind_of(json_form(schema)).reply_schema)
    assert validator.is_valid({"answer": {"next": {"n": 1}}})
    assert not validator.is_valid({"answer": {"next": {"n": "1"}}})
    assert json.dumps(schema) == before


def test_only_choices_and_schemas_bind_a_reply():
    assert kind_of(LETTERS).reply_schema["properties"]["answer"]["enum"] == ["(A)", "(B)", "(C)"]
    assert [kind_of(form).reply_schema for form in (MATH, SHORT, CODE, TEXT, JSON)] == [None] * 5


PIECES = [
    *("Answer: ", "the answer is ", "A: ", "#### ", "\\boxed{", "\\text{", '{"answer": ', "**"),
    *("```", "```python\n", "$", "$$", "\\[", "\\]", "\\(", "(B)", "top up", "def f():", "x = "),
    *("18", "1,000", " or ", "eggs", "return 1", "{", "}", "[", "]", "(", ")", '"', "\\", " ("),
    *(".", ",", " ", "\n", "    ", "~~~", "`", "=", "a", "é", "\r", "\0"),
]


@settings(max_examples=1000)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join) | st.text())
def test_an_answer_reads_as_itself(reply):
    for form in FORMS:
        try:
            answer = read_answer(reply, form)
        except ValueError as problem:
            assert str(problem).endswith(".")
        else:
            assert read_answer(answer, form) == answer


@pytest.mark.slow
@pytest.mark.parametrize("piece", PIECES)
def test_a_reply_that_loops_is_read_or_refused(piece):
    # Long enough that quadratic work would run into the suite's timeout.
    for form in FORMS:
        try:
            assert read_answer("So " + piece * (100_000 // len(piece)) + "!", form)
        except ValueError as problem:
            assert len(str(problem)) < 300
