"""One job's classifier: its cases, and what was last fitted to them."""

from dataclasses import dataclass, field

import numpy as np

from evomesh.answers.spec.labels import Labels
from evomesh.embeddings.vectors import Array
from evomesh.messages.assessment import Guess
from evomesh_memory.advisor.learners.classifier.baselines import Logistic
from evomesh_memory.advisor.learners.classifier.cases import Case, Cases, Rows
from evomesh_memory.advisor.learners.classifier.features import joined, ngrams
from evomesh_memory.advisor.learners.classifier.guess import Neighbourhood, candidates, kernel_ridge
from evomesh_memory.advisor.learners.classifier.linear import Linear, fit_linear, targets
from evomesh_memory.advisor.learners.classifier.subject import CosineLimits, measure_subject
from evomesh_memory.advisor.learners.classifier.wording import Wording

NEIGHBOURS = 128
ECHOES = 40  # neighbours of each kind, where ungraded answers count too
GRADED_NOISE = 0.1
UNGRADED_NOISE = 0.7
MOST_UNGRADED = 6000
FOLDS = 4


@dataclass(frozen=True)
class Job:
    choices: tuple[str, ...] = ()  # none: only the nearest case's cosine is of use
    several: bool = False  # an answer is a set of choices
    instruction: str = ""
    latin_only: bool = False  # the embedder reads no other script
    logistic: bool = False  # that baseline is wanted too
    tags: bool = False  # fields that quote the text get a tagger


@dataclass(frozen=True)
class Fit:
    linear: Linear | None = None
    subject: CosineLimits = field(default_factory=CosineLimits)
    logistic: Logistic | None = None


def spoken(choice: str) -> str:
    """Gives a choice's name as it is embedded."""
    return choice.replace("_", " ")


class Classifier:
    def __init__(self, job: Job, names: Array) -> None:
        """Starts from `names`, a vector for each choice's name, which counts as one more case."""
        self.job, self.fitted = job, Fit()
        self.cases = Cases(names.shape[1], with_ngrams=bool(job.choices))
        self.cases.add([Case(None, Wording(spoken(one)), (one,)) for one in job.choices], names)
        self.ungraded = Cases(names.shape[1])
        self._columns = {choice: n for n, choice in enumerate(job.choices)}

    def hear(self, case_id: str, text: str, vector: Array, answer: Labels) -> None:
        """Keeps a team's answer that has no grade. It is weak evidence, never a case."""
        if len(self.ungraded.cases) >= MOST_UNGRADED:
            self.ungraded = self.ungraded.latest(MOST_UNGRADED // 2)
        self.ungraded.add([Case(case_id, Wording(text), answer)], vector[None])

    def unlearn(self) -> None:
        """Drops what was derived from cases that have gone."""
        self.fitted = Fit(None, self.fitted.subject)
        if self.ungraded.cases:
            self.ungraded = Cases(self.cases.dimensions)

    def locate(self, vector: Array) -> Guess:
        """Says only how near the nearest case is."""
        return self._guess(float(self.cases.nearest(vector, 1)[1].max(initial=0)))

    def guess(self, task: Wording, vector: Array) -> tuple[Guess, Neighbourhood]:
        features = joined(vector, ngrams([task.plain])[0])
        near = self._neighbourhood(vector, features, self.fitted.linear)
        likely = candidates(near, self.job.choices, task.plain, several=self.job.several)
        return self._guess(float(near.cosines[0])).replace(candidates=likely), near

    def fit(self, rows: Rows) -> Fit:
        """Fits the slow parts to these rows. It changes nothing, so a thread may run it."""
        graded = rows[rows >= len(self.job.choices)]
        linear = fit_linear(self.cases, rows, self._columns) if self.job.choices else None
        logistic = (
            Logistic(self.cases, graded) if linear and self.job.logistic and len(graded) else None
        )
        return Fit(linear, measure_subject(self.cases, graded), logistic)

    def cross_validate(self, rows: Rows, asked: Rows) -> dict[int, Guess]:
        """Gives what memory would guess for each asked row without it. It changes nothing."""
        guesses = {}
        for fold in filter(len, np.array_split(asked, FOLDS)):
            linear = fit_linear(self.cases, np.setdiff1d(rows, fold), self._columns)
            triples = zip(fold, self.cases.vectors(fold), self.cases.features(fold), strict=True)
            for row, vector, features in triples:
                near = self._neighbourhood(vector, features, linear, but=row)
                likely = candidates(near, self.job.choices, "", several=self.job.several)
                guesses[int(row)] = Guess(nearest=float(near.cosines[0]), candidates=likely)
        return guesses

    def _guess(self, nearest: float) -> Guess:
        is_foreign = nearest < self.fitted.subject.foreign_below
        return Guess(known=len(self.cases), nearest=round(nearest, 3), is_foreign=is_foreign)

    def _neighbourhood(
        self, vector: Array, features: Array, linear: Linear | None, but: int | None = None
    ) -> Neighbourhood:
        rows, cosines = self.cases.nearest(vector, NEIGHBOURS, but)
        near, theirs = [self.cases.cases[row] for row in rows.tolist()], self.cases.features(rows)
        wanted, noise = targets(near, self._columns), np.full(len(rows), GRADED_NOISE, np.float32)
        kernel = echo = kernel_ridge(features, theirs, wanted, noise)
        if but is None and self.ungraded and len(heard := self.ungraded.nearest(vector, ECHOES)[0]):
            said = targets([self.ungraded.cases[row] for row in heard], self._columns)
            echo = kernel_ridge(
                features,
                np.concatenate([theirs[:ECHOES], self.ungraded.features(heard)]),
                np.concatenate([wanted[:ECHOES], said]),
                np.pad(noise[:ECHOES], (0, len(heard)), constant_values=UNGRADED_NOISE),
            )
        overall = linear.scores(features) if linear else kernel
        return Neighbourhood(near, cosines, theirs @ features, kernel, echo, overall)
