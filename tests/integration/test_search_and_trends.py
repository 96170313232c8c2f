from evomesh.api.review import TaskFilter
from evomesh.messages.requests import FiguresQuery, SearchQuery
from evomesh_memory.reports.progress import read_progress
from evomesh_memory.reports.search import search_tasks


def found(evidence, **wanted):
    page = evidence.read(search_tasks, SearchQuery(tenant="default", filter=TaskFilter(**wanted)))
    rest = found(evidence, **wanted | {"before": page.next}) if page.next else []
    return [task.result.id for task in page.tasks] + rest


def test_search_puts_an_id_first_and_finds_what_needs_review_or_was_corrected(evidence):
    for name in ("T-1", "T-10", "T-11", "T-12"):
        evidence.answer(name)
    for limit in (1, 2, 50):
        assert found(evidence, text="T-1", limit=limit) == ["T-1", "T-12", "T-11", "T-10"]
    evidence.tell("T-10", "y")
    evidence.tell("T-11", "x")
    assert found(evidence, status="review") == ["T-12", "T-1"]
    assert found(evidence, status="corrected") == ["T-10"]


def test_two_jobs_of_one_niche_have_a_trend_each(evidence):
    for number in range(10):
        for right in "xy":
            evidence.answer(f"{right}{number}", instruction=f"Say {right}.")
            evidence.tell(f"{right}{number}", right)
    progress = evidence.read(read_progress, FiguresQuery(tenant="default"))
    assert sorted(job.reward for job in progress.jobs.values()) == [0, 1]
