import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evomesh.answers.spec.form import AnswerForm
from evomesh.api.lessons import Case, Record
from evomesh.config.method import MemorySettings
from evomesh.config.settings import Settings
from evomesh_agents.prompting import compose
from evomesh_memory.advisor.retrieval.selection import Advice, Match, select_memory
from evomesh_memory.advisor.vectors import EXACT_UP_TO, VectorMatrix, VectorStore
from evomesh_memory.ledger.jobs import job_of
from evomesh_memory.ledger.lessons.failures import is_harmful
from tests.support.samples import spec

CHOICE = spec(form=AnswerForm(kind="choice", choices=("x", "y")))


def match(prompt, cosine=0.9, answer="x", same_job=True, **case):
    return Match(f"e{prompt}", Case(prompt=prompt, answer=answer, **case), cosine, same_job)


def user_turns(task, matches):
    messages = compose(task, select_memory(task, matches, [], Settings()), [], "", answering=True)
    return [message.content for message in messages if message.role == "user"]


@pytest.mark.parametrize(
    ("earned", "expected", "harmful"),
    [(0, 2.9, False), (0, 3, True), (5, 10, False), (4, 10, True)],
)
def test_lesson_is_harmful_once_its_readers_earn_under_half_the_usual(earned, expected, harmful):
    record = Record(uses=10, earned=earned, expected=expected)
    assert is_harmful(record, MemorySettings()) is harmful


def test_top_k_cases_are_shown_with_the_nearest_next_to_the_task():
    matches = [match(f"case {n}", 0.9 - n / 10) for n in range(5)]
    assert user_turns(CHOICE, matches) == ["case 2", "case 1", "case 0", "2 + 2?"]


def test_free_answers_cases_cover_the_task_and_a_labels_are_just_the_nearest():
    prompt = "how long is the river in the largest state"
    alike = [f"how long is the river in {state}" for state in ("ohio", "utah", "iowa", "maine")]
    texts = [*alike, "name a lake", "which is the largest state", "what largest state is dry"]
    matches = [match(text, 0.9 - n / 50) for n, text in enumerate(texts)]

    def shown(form, place=0, **settings):
        task = spec(prompt=prompt, form=AnswerForm(**form))
        found = select_memory(task, matches, [], Settings(**settings), place=place)
        return [case.prompt for case in found.cases]

    assert shown({"kind": "text"}) == [alike[0], "which is the largest state", alike[1]]
    assert shown({"kind": "text"}, place=1) == [alike[2], "what largest state is dry", alike[3]]
    assert shown({"kind": "choice", "choices": ("x", "y")}) == alike[:3]
    assert shown({"kind": "text"}, memory={"retrieval": "nearest"}) == alike[:3]
    assert shown({"kind": "text"}, preset="paper") == alike[:3]


def test_case_of_the_same_job_comes_before_a_slightly_nearer_one_of_another():
    matches = [match("other", 0.9, same_job=False), match("own", 0.8)]
    assert select_memory(CHOICE, matches, [], Settings()).lessons == ("eown", "eother")


def test_case_with_the_tasks_own_text_is_shown_though_others_embed_alike():
    matches = [match(f"{n} + {n}?", cosine=1) for n in (5, 4, 3, 2)]
    assert user_turns(CHOICE, matches) == ["4 + 4?", "5 + 5?", "2 + 2?", "2 + 2?"]


def test_worked_answer_is_told_and_not_shown_so_that_the_model_still_reasons():
    matches = [match("3 + 3?", answer="6", worked=True)]
    assert len(select_memory(spec(), matches, [], Settings()).cases) == 1
    assert user_turns(spec(), matches) == ["2 + 2?"]


@given(st.lists(st.integers(1, 2000), max_size=12))
def test_memory_never_takes_more_than_its_room_in_the_prompt(sizes):
    advice = [Advice(f"p{size}", "t" * size, added=False) for size in sizes]
    memory = select_memory(CHOICE, [match("p" * size) for size in sizes], advice, Settings())
    assert sum(map(len, memory.advice)) + sum(len(case.prompt) for case in memory.cases) <= 4000


def test_long_cases_do_not_crowd_a_principle_out():
    matches, advice = [match(letter * 1300) for letter in "abc"], [Advice("p", "w" * 120, False)]
    assert select_memory(CHOICE, matches, advice, Settings()).advice == ("w" * 120,)


def test_job_depends_on_the_whole_instruction_and_not_on_the_order_of_choices():
    form, rules = CHOICE.form, "a" * 5000
    assert job_of(rules, form) == job_of(rules, form.replace(choices=("y", "x")))
    assert job_of(rules, form) != job_of(rules[:2500] + "b" + rules[2501:], form)


def test_large_matrix_finds_the_neighbours_that_an_exact_search_does():
    dice, count = np.random.default_rng(0), 2 * EXACT_UP_TO
    rows = (
        dice.normal(size=(100, 384))[np.arange(count) % 100] + dice.normal(size=(count, 384))
    ).astype("f")
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    matrix = VectorMatrix(VectorStore(384))
    for place, row in enumerate(rows):
        matrix.put(place, row)
    for query in rows[:5]:
        places, _ = matrix.nearest(query, np.arange(count), 5)
        assert set(places) == set(np.argsort(-rows @ query)[:5])


def test_matrices_share_one_copy_of_a_vector():
    store, rows = VectorStore(40), np.eye(40, dtype="f")
    one, other = VectorMatrix(store), VectorMatrix(store)
    for place, row in enumerate(rows):
        one.put(place, row)
        other.put(place, rows[-1 - place])
    assert len(store.rows) == 40
    assert [m.nearest(rows[1], np.arange(40), 1)[0][0] for m in (one, other)] == [1, 38]
