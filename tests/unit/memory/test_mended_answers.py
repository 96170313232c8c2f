"""An answer that failed its check, and passes it once memory has mended a field."""

from types import SimpleNamespace

import pytest

from evomesh.api.status import ModelAlert
from evomesh.checking import with_check
from evomesh.messages.assessment import Assessment
from evomesh.messages.check import FAILED, UNCHECKED, CheckResult, without_words
from evomesh.messages.work import Answered, Assessed, Attempt
from evomesh_memory.handlers.answers import assessed
from evomesh_structures.containment import with_distrust
from tests.support.samples import spec

ALERT = ModelAlert(model="m", tenant="t", kind="wrong", reason="Why.", since=0, accuracy=0.04)


@pytest.mark.parametrize(("alerts", "reason"), [({}, None), ({"m": ALERT}, "Why.")])
async def test_it_is_trusted_unless_the_model_behind_its_other_fields_is_failing(alerts, reason):
    async def assess(query):
        found = Assessment(overruled="old", backers=("a",), confidence=0.99, needs_review=False)
        return Assessed(answer="mended", assessment=found)

    async def check(*_, seconds):
        return CheckResult(passed=True)

    answered = Answered(
        spec=spec(check="rules"),
        team=("a",),
        structure="solo",
        answer="old",
        attempts={"a": Attempt(answer="old", reply="old", model="m")},
        assessment=Assessment(backers=("a",)),
    )
    marked = with_distrust(with_check(answered, CheckResult(passed=False)), {}, alerts)
    service = SimpleNamespace(bus=SimpleNamespace(ask=check))
    result = (await assessed(service, SimpleNamespace(assess=assess), marked)).ungraded
    assert (result.answer, result.review_reason) == ("mended", reason)
    assert result.needs_review == bool(reason)


@pytest.mark.parametrize("before", ["", "Why. "])
@pytest.mark.parametrize("opening", [FAILED, UNCHECKED])
def test_forget_drops_a_checks_words_whatever_reason_comes_before_them(before, opening):
    assert without_words(f"{before}{opening} Ms Quill. {FAILED} Again.") == before + opening
    assert (without_words(before), without_words(None)) == (before, None)
