"""Memory completes an assessment, and keeps a doubt about the agents while the answer is theirs."""

from types import SimpleNamespace

import pytest

from evomesh.distrust import distrusted
from evomesh.messages.assessment import Assessment
from evomesh.messages.work import Answered, Assessed
from evomesh_memory.handlers.answers import assessed
from tests.support.samples import spec


@pytest.mark.parametrize(
    ("doubt", "expected"),
    [(None, (0.9, False)), (("Why.", None), (None, True)), (("Why.", 0.04), (0.04, True))],
)
async def test_doubt_about_the_agents_outlasts_the_weighing(doubt, expected):
    async def assess(query):
        sure = Assessment(backers=query.backers, confidence=0.9, needs_review=False)
        return Assessed(answer="4", assessment=sure)

    begun = Assessment(backers=("a",))
    answered = Answered(
        spec=spec(),
        team=("a",),
        structure="solo",
        answer="4",
        attempts={},
        assessment=distrusted(begun, *doubt) if doubt else begun,
    )
    result = (await assessed(None, SimpleNamespace(assess=assess), answered)).ungraded
    assert (result.confidence, result.needs_review) == expected
    assert result.review_reason == (doubt and doubt[0])
