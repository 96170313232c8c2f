"""A baseline for `compare`: the labels of the nearest case."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

from evomesh.messages.assessment import Candidate, Proposal
from evomesh_memory.advisor.cases.casebook import Casebook, JobSpec, Query
from evomesh_memory.advisor.cases.store import Rows
from evomesh_memory.advisor.learners.learner import Learner


@dataclass(frozen=True)
class Nearest(Learner):
    name = "nearest"
    prior: ClassVar[Mapping[str, tuple[float, float]]] = {"cosine": (2, 3)}

    def applies(self, job: JobSpec) -> bool:
        return job.learners == self.name and bool(job.labels)

    def fit(self, book: Casebook, rows: Rows) -> Self:
        return self

    def propose(self, book: Casebook, task: Query) -> list[Proposal]:
        # A label's own name will do until there is a case. Of names that tie, the first does.
        ties = [c for c, one in zip(task.near, task.cosines, strict=True) if one == task.cosines[0]]
        cases = [*task.graded, *reversed(ties), *task.near]
        signals = {"cosine": float(task.cosines[0])}
        return [
            Proposal(
                learner=self.name, part=path, candidates=(Candidate(value=v, signals=signals),)
            )
            for path in book.job.labels
            for v in [case.values[path] for case in cases if path in case.values][:1]
        ]


LEARNER = Nearest()
