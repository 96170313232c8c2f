"""When the guess that was made as a task came is made again for its team's answer."""

from evomesh.embeddings.vectors import pack
from evomesh.messages.assessment import WHOLE
from evomesh_memory.advisor.cases.store import Case
from evomesh_memory.advisor.cases.wording import Wording
from evomesh_memory.advisor.jobs.answering import advise
from tests.support.database import open_evidence
from tests.support.job_models import job_model, teach, vector_of

TEXT = "My lamp is broken"


def test_a_case_that_is_corrected_while_the_team_works_counts_for_its_answer(tmp_path):
    with open_evidence(tmp_path) as evidence:
        spec = evidence.submit(TEXT).replace(vector=pack("", vector_of(TEXT)))
        model = teach(job_model(spec.form), [Case("a", Wording(TEXT), {WHOLE: "x"})])
        earlier = evidence.read(advise, model, spec).guess
        assert evidence.read(advise, model, spec, earlier).guess is earlier

        teach(model, [Case("a", Wording(TEXT), {WHOLE: "y"}, graded=spec.submitted + 1)])
        later = evidence.read(advise, model, spec, earlier).guess
        assert [one.proposals[0].candidates[0].value for one in (earlier, later)] == ["x", "y"]
