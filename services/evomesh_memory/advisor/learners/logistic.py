"""A baseline for `compare`: logistic regression on the embeddings alone."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, ClassVar, Self

from evomesh.answers.compare.fields import FieldPath
from evomesh.messages.assessment import Candidate, Proposal
from evomesh_memory.advisor.cases.casebook import Casebook, Query
from evomesh_memory.advisor.cases.store import Rows
from evomesh_memory.advisor.learners.nearest import Nearest

if TYPE_CHECKING:
    from evomesh_memory.scientific import LogisticRegression

WEAK_PENALTY = 100  # scikit-learn's default is far too strong for vectors of length 1


@dataclass(frozen=True)
class Logistic(Nearest):
    """Until a part's cases have two labels, it proposes the nearest."""

    name = "logistic"
    prior: ClassVar = {"log_odds": (1, 0.3)}

    models: Mapping[FieldPath, "LogisticRegression"] = field(default_factory=dict)

    def fit(self, book: Casebook, rows: Rows) -> Self:
        from evomesh_memory.scientific import LogisticRegression

        models, cases = {}, book.cases.cases
        for path in book.job.labels:
            known = rows[[bool(cases[row].id) and path in cases[row].values for row in rows]]
            if len(set(wanted := [json.dumps(cases[row].values[path]) for row in known])) > 1:
                model = LogisticRegression(C=WEAK_PENALTY, max_iter=300)
                models[path] = model.fit(book.cases.vectors(known), wanted)
        return replace(self, models=models)

    def propose(self, book: Casebook, task: Query) -> list[Proposal]:
        from evomesh_memory.scientific import logit

        found = {one.part: one for one in super().propose(book, task)}
        for path, model in self.models.items():
            [chances] = model.predict_proba(task.vector[None])
            signals = {"log_odds": float(logit(min(chances.max(), 0.9999)))}
            best = Candidate(value=json.loads(model.classes_[chances.argmax()]), signals=signals)
            found[path] = Proposal(learner=self.name, part=path, candidates=(best,))
        return list(found.values())


LEARNER = Logistic()
