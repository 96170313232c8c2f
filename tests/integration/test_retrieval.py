"""What members are shown, from a real database."""

from evomesh.api.control import ToForget
from evomesh.embeddings.vectors import pack
from evomesh.messages.learning import Span, Teaching
from evomesh.messages.requests import ForgetRequest, Named
from evomesh.task import Turn
from evomesh_memory.advisor.embedder import text_of
from evomesh_memory.handlers.reembedding import reembed
from evomesh_memory.ledger.forgetting.erasing import forget
from evomesh_memory.ledger.grades.feed import new_grades
from evomesh_memory.ledger.lessons.teaching import teach
from evomesh_memory.ledger.queries import read_task
from tests.support.database import open_evidence

PROSE = {"choices": (), "grader": "exact"}


def prompts(memory):
    return [case.prompt for case in memory.cases]


def teach_latest(evidence, text, recipients):
    grade = evidence.read(new_grades, Span(after=0)).grades[-1].grade
    lesson = Teaching(
        grade=grade, kind="principle", text=text, authors=("a",), recipients=recipients
    )
    evidence.write(teach, lesson, None, {})


def test_every_agent_is_shown_the_niches_nearest_cases(evidence):
    for slope in range(5):
        evidence.answer(f"t{slope}", reference="x", vector=(4, slope))
    assert prompts(evidence.shown_to("d")) == ["t0", "t1", "t2"]


def test_under_the_paper_preset_an_agent_has_only_the_cases_that_it_took(tmp_path):
    with open_evidence(tmp_path, preset="paper") as evidence:
        evidence.answer("theirs", team="abc", reference="x")
        evidence.answer("its", team="bcd", reference="x")
        assert prompts(evidence.shown_to("d")) == ["its"]


def test_new_answer_to_the_same_prompt_replaces_the_old(evidence):
    evidence.answer("old", prompt="Which?", reference="x")
    evidence.answer("new", prompt="Which?", reference="y")
    assert [case.answer for case in evidence.shown_to("a").cases] == ["y"]


def test_case_from_a_conversation_keeps_its_earlier_turns(evidence):
    evidence.answer("t", reference="x", earlier_turns=(Turn(role="user", content="My card?"),))
    assert evidence.shown_to("a").cases[0].instruction == "user: My card?"


def test_lesson_reaches_its_holders_and_lasts_only_as_long_as_its_grade(evidence):
    evidence.answer("t", reference="y")
    teach_latest(evidence, "Choose y.", ("d",))
    assert (evidence.shown_to("d").advice, evidence.shown_to("a").advice) == (("Choose y.",), ())
    evidence.tell("t", "x")
    assert evidence.shown_to("d").advice == ()


def test_like_lesson_is_not_given_twice_but_other_words_are(evidence):
    for task, text in enumerate(("Greet in Welsh.", "Greet in Welsh.", "Never shout.")):
        evidence.answer(f"t{task}", reference="y")
        teach_latest(evidence, text, ("d",))
    assert len(evidence.shown_to("d").lessons) == 2 + 3  # and the three cases


def test_forget_clears_open_answers_down_the_line_and_keeps_closed_ones(evidence):
    secret = evidence.answer("secret", reference="x")
    evidence.answer("closed", shown=(secret.case,), reference="x")
    evidence.answer("open", answer="It says secret.", shown=(secret.case,), **PROSE)
    evidence.answer("apart", answer="Unrelated.", **PROSE)
    evidence.write(forget, ForgetRequest(tenant="default", wanted=ToForget(ids=("secret",))))
    evidence.answer("in-flight", answer="It says secret.", shown=(secret.case,), **PROSE)
    answers = {
        task: evidence.read(read_task, Named(tenant="default", name=task)).result.answer
        for task in ("closed", "open", "apart", "in-flight")
    }
    assert answers == {"closed": "x", "open": "", "apart": "Unrelated.", "in-flight": ""}
    assert prompts(evidence.shown_to("a")) == ["closed"]


async def test_new_embedder_reads_a_long_case_just_as_it_reads_a_new_task(evidence):
    read = []

    class NewEmbedder:
        async def embed(self, texts):
            read.extend(texts)
            return [pack("new", (1, 0)) for _ in texts]

        embed_each = embed

    prompt = "A long story. " * 1000
    evidence.answer("old", prompt=prompt, reference="x", **PROSE)
    await reembed(evidence.database, NewEmbedder())
    assert read[-1] == text_of(evidence.submit("new", prompt=prompt, **PROSE)) != prompt
