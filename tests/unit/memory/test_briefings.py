"""A team takes what memory attached to its task, unless that may be out of date."""

import asyncio
import time
from math import cos, sin

import pytest

from evomesh.messages.assessment import Assessment
from evomesh.messages.briefing import Briefing, PromptMemory
from evomesh.messages.learning import Span
from evomesh.messages.memory import RetrievalQuery, Retrieved
from evomesh.messages.plan import Plan
from evomesh.messages.work import Accepted, Assessed, Teamed, recalled_answer
from evomesh_memory.advisor.retrieval.members import brief, retrieve
from evomesh_memory.ledger.grades.feed import new_grades
from evomesh_memory.ledger.tasks.finishing import store_results
from evomesh_structures import briefings
from evomesh_structures.outcome import for_new_team
from tests.support.database import open_evidence, scores_of
from tests.support.samples import spec

WITH, WITHOUT = PromptMemory(lessons=("e1",)), PromptMemory()
BRIEFING = Briefing(by_examples={True: WITH, False: WITHOUT}, personal={"z"})
ASKED = Retrieved(wanted=False)


class Memory:
    async def ask(self, *_, seconds):
        return ASKED


def task(team="ab"):
    plan = Plan(controls=("examples",))
    mine = spec().replace(submitted=time.time())
    return Teamed(spec=mine, team=tuple(team), plan=plan, briefing=BRIEFING)


@pytest.mark.parametrize(
    ("happened", "asks"),
    [
        ("", False),
        ("waited", False),
        ("advanced", False),
        ("waited advanced", True),
        ("revised", True),
        ("restarted", True),
        ("personal", True),
    ],
)
async def test_team_asks_again_only_if_it_must(happened, asks, monkeypatch):
    notices = {"revised": asyncio.Event(), "advanced": asyncio.Event()}
    source = briefings.Briefings(Memory(), **notices)
    teamed = task("az" if happened == "personal" else "ab")
    monkeypatch.setattr(briefings, "WAITED_SECONDS", -1 if "waited" in happened else 600)
    for name in notices.keys() & happened.split():
        notices[name].set()
    if happened == "restarted":
        source = briefings.Briefings(Memory(), **notices)
    attached = Retrieved(members={"a": WITH, "b": WITHOUT})
    assert await source.for_team(teamed) == (ASKED if asks else attached)


def test_second_team_gets_no_briefing():
    assert for_new_team(task()).briefing is None


def test_briefing_is_what_an_agent_would_be_shown_and_keeps_users_apart(tmp_path):
    with open_evidence(tmp_path) as evidence:
        evidence.answer("public", reference="x")
        evidence.answer("private", reference="x", user="ann")
        for fields, count in (({}, 2), ({"choices": (), "user": "bo"}, 1)):
            shown = evidence.shown_to("a", prompt="?", **fields)
            new = evidence.submit(f"new{count}", prompt="?", **fields)
            briefing = evidence.read(brief, evidence.index, new, new.vector)
            assert (briefing.by_examples[True], len(shown.cases)) == (shown, count)
            assert (briefing.by_examples[False].cases, briefing.personal) == ((), set())


def test_followers_are_spared_memorys_right_answers_and_no_others(tmp_path):
    with open_evidence(tmp_path) as evidence:
        evidence.answer("team", reference="x")
        for reference in "xy":
            task = Accepted(spec=evidence.submit(reference, reference=reference))
            own = recalled_answer(task, Assessed(answer="x", assessment=Assessment()))
            ended = own.finished(own.ungraded).replace(scores=scores_of(own, reference))
            evidence.write(store_results, [ended])
        page = evidence.read(new_grades, Span(after=0))
    assert [one.answered.spec.id for one in page.grades] == ["team", "y"]


def test_after_a_failed_check_new_cases_are_shown_though_a_whole_team_had_the_nearest(tmp_path):
    with open_evidence(tmp_path) as evidence:
        vectors = [(cos(1 + n / 30), sin(1 + n / 30)) for n in range(12)]
        uids = [evidence.answer(f"t{n}", vector=vectors[n], reference="x").case for n in range(12)]
        query = RetrievalQuery(spec=evidence.submit("new"), team=("a",), tried=uids[:9])
        evidence.read(evidence.index.catch_up)
        shown = evidence.read(retrieve, evidence.index, query, {})["a"]
    assert shown.uids == set(uids[9:])
