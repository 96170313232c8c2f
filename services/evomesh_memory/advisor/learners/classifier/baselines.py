"""Two plain classifiers on the embeddings alone, which `compare` sets against the pool."""

from sklearn.linear_model import LogisticRegression

from evomesh.answers.spec.labels import Labels
from evomesh.embeddings.vectors import Array
from evomesh_memory.advisor.learners.classifier.cases import Cases, Rows

WEAK_PENALTY = 100  # scikit-learn's default is far too strong for vectors of length 1


def nearest_labels(cases: Cases, vector: Array) -> Labels | None:
    near = (cases.cases[row] for row in cases.nearest(vector, len(cases.cases))[0])
    return next((case.labels for case in near if case.id and case.labels is not None), None)


class Logistic:
    def __init__(self, cases: Cases, rows: Rows) -> None:
        known = {row: one for row in rows if (one := cases.cases[row].labels) is not None}
        numbers = {one: n for n, one in enumerate(dict.fromkeys(known.values()))}
        self._answers, self._model = list(numbers), LogisticRegression(C=WEAK_PENALTY, max_iter=300)
        if len(numbers) > 1:
            vectors = cases.vectors(rows[[row in known for row in rows]])
            self._model.fit(vectors, [numbers[one] for one in known.values()])

    def predict(self, vector: Array) -> tuple[Labels | None, float]:
        """Gives the likeliest answer, and its chance."""
        if len(self._answers) < 2:
            return next(iter(self._answers), None), 1
        [chances] = self._model.predict_proba(vector[None])
        return self._answers[chances.argmax()], float(chances.max())
