"""What a job's new version means for retried tasks, stored fits and its bound."""

import pytest

from evomesh.job import JobDefinition
from evomesh.messages.assessment import Assessment
from evomesh.messages.requests import JobRequest, Named
from evomesh.messages.work import Accepted, Answered
from evomesh_memory.advisor.jobs.fit_cache import StoredFit
from evomesh_memory.advisor.retrieval.index import CaseIndex
from evomesh_memory.handlers.bound import Bounds
from evomesh_memory.ledger.tasks.finishing import store_results
from evomesh_memory.ledger.tasks.submitting import retry_task
from evomesh_memory.ledger.versions.applying import apply_job
from evomesh_memory.ledger.versions.standings import set_standing
from tests.support.database import CHOICES, open_evidence, scores_of


@pytest.fixture
def evidence(tmp_path):
    with open_evidence(tmp_path) as opened:
        yield opened


def define(evidence, **fields):
    definition = JobDefinition(choices=CHOICES, niche="n", **fields)
    return evidence.write(apply_job, JobRequest(tenant="default", name="j", definition=definition))


@pytest.mark.parametrize("is_named", [True, False])
@pytest.mark.parametrize("instruction", [None, "Choose."])
def test_retried_task_is_held_to_the_bound_and_check_of_today(evidence, is_named, instruction):
    if is_named:
        define(evidence)
    first = evidence.submit("a")
    evidence.write(store_results, [Accepted(spec=first).failed("internal", "No.")])
    latest = define(evidence, max_error=0.02, check="rules")
    if instruction:
        define(evidence, max_error=0.02, check="rules", instruction=instruction)
    again = evidence.write(retry_task, Named(tenant="default", name="a"), 0).spec
    assert (again.max_error, again.check, again.job) == (0.02, "rules", first.job)
    assert again.job_version == (first.job_version if instruction else latest.version)


def test_stored_fit_falls_with_a_case_that_is_put_in_doubt(evidence):
    def after_a_restart():
        evidence.read((index := CaseIndex()).catch_up)
        [cases] = index.jobs.graded_by_job().values()
        return cases

    define(evidence)
    evidence.answer("a", reference="x")
    version = define(evidence, instruction="Choose.").version
    fit = StoredFit("weights", after_a_restart())
    assert fit.holds_for(after_a_restart())
    evidence.write(set_standing, version, {"changed": [one.grade for one in fit.cases.values()]})
    assert not fit.holds_for(after_a_restart())


async def test_bound_trusts_nothing_while_a_new_version_is_checked(evidence):
    def sure(task_id, **fields):
        spec, assessment = evidence.submit(task_id, **fields), Assessment(confidence=0.99)
        return Answered(
            spec=spec, team=(), structure="solo", answer="x", attempts={}, assessment=assessment
        )

    async def needs_review(task_id, **fields):
        answered = await Bounds(evidence.database).applied(sure(task_id, **fields))
        return answered.assessment.needs_review

    define(evidence, max_error=0.3)
    for number in range(20):
        one = sure(f"t{number}", reference="x")
        result = one.ungraded.replace(reward=1)
        evidence.write(store_results, [one.finished(result).replace(scores=scores_of(one, "x"))])
    assert not await needs_review("before")
    assert define(evidence, max_error=0.3, instruction="Choose.").checking
    assert await needs_review("after", instruction="Choose.")
