from evomesh.messages.memory import ExamQuery
from evomesh.messages.requests import FiguresQuery
from evomesh_memory.advisor.replays.exams import exam_cases
from evomesh_memory.reports.figures import read_jobs
from evomesh_memory.reports.progress import read_progress


def test_a_users_niche_named_drill_is_a_niche_like_any_other(evidence):
    evidence.answer("drill-1", niche="drill", reference="x")
    assert [
        job.niche for job in evidence.read(read_jobs, FiguresQuery(tenant="default")).items
    ] == ["drill"]
    assert evidence.read(read_progress, FiguresQuery(tenant="default")).niches["drill"].tasks == 1
    assert len(evidence.read(exam_cases, ExamQuery(graded=True, drill=False)).cases) == 1
    assert evidence.read(exam_cases, ExamQuery(graded=True, drill=True)).cases == ()
