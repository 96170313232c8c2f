"""All that a learner may read: what a job asks, its cases, and the task in hand."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pydantic import JsonValue

from evomesh.answers.compare.fields import FieldPath
from evomesh.answers.spec.checks import FieldCheck
from evomesh.answers.spec.form import AnswerForm
from evomesh.embeddings.vectors import Array
from evomesh.messages.assessment import Proposal
from evomesh_memory.advisor.cases.features import ngrams
from evomesh_memory.advisor.cases.parts import LabelPart, Values, label_parts
from evomesh_memory.advisor.cases.programs import Program
from evomesh_memory.advisor.cases.store import Case, Cases, Rows
from evomesh_memory.advisor.cases.suspects import Suspects
from evomesh_memory.advisor.cases.wording import Wording
from evomesh_memory.advisor.vectors import VectorStore

NEIGHBOURS = 128
MOST_UNGRADED = 6000


@dataclass(frozen=True)
class JobSpec:
    """What a job asks, and how memory is set to answer it."""

    form: AnswerForm
    instruction: str = ""
    learners: str | None = "default"  # or a baseline's name. None: memory never answers.

    @cached_property
    def labels(self) -> Mapping[FieldPath, LabelPart]:
        return label_parts(self.form) if self.learners else {}

    @cached_property
    def label_texts(self) -> Mapping[str, Values]:
        """Gives a text to embed for each label, with the values that it stands for."""
        texts: dict[str, dict[FieldPath, JsonValue]] = {}
        for path, part in self.labels.items():
            for one in part.choices:
                texts.setdefault(self.text_of(part, one), {})[path] = [one] if part.several else one
        return texts

    def text_of(self, part: LabelPart, choice: JsonValue) -> str:
        return part.spoken(self.form.described(choice) if isinstance(choice, str) else choice)


@dataclass(frozen=True)
class Query:
    """A task, with its nearest cases."""

    wording: Wording
    vector: Array
    rows: Rows  # the nearest first
    cosines: Array
    near: list[Case]
    is_held_out: bool = False  # it is itself a case, and is left out of `rows`
    by_programs: tuple[Proposal, ...] = ()

    @cached_property
    def graded(self) -> list[Case]:
        return [case for case in self.near if case.id]

    @cached_property
    def ngrams(self) -> Array:
        row: Array = ngrams([self.wording.plain])[0]
        return row


class Casebook:
    def __init__(self, job: JobSpec, names: Array, store: VectorStore | None = None) -> None:
        """Starts from a vector for each of the job's `label_texts`, which counts as a case."""
        self.job = job
        self.cases = Cases(names.shape[1], store, with_ngrams=bool(job.labels))
        self.cases.add([Case(None, Wording(t), v) for t, v in job.label_texts.items()], names)
        self.suspects = Suspects()
        self.ungraded = Cases(names.shape[1])
        self.checks: tuple[FieldCheck, ...] = ()
        self.programs: tuple[Program, ...] = ()
        self.has_new_programs = False  # since they were last weighed

    def names_of(self, part: LabelPart) -> Array:
        """Gives the vector of each choice's name."""
        rows = {text: row for row, text in enumerate(self.job.label_texts)}
        return self.cases.vectors(np.array([rows[self.job.text_of(part, c)] for c in part.choices]))

    def graded(self, rows: Rows) -> list[Case]:
        """Gives the graded cases among these rows, the oldest first."""
        found = (self.cases.cases[row] for row in rows.tolist())
        return sorted((case for case in found if case.id), key=lambda case: case.graded)

    def query(self, text: str, vector: Array, but: int | None = None) -> Query:
        rows, cosines = self.cases.nearest(vector, NEIGHBOURS, but)
        near = [self.cases.cases[row] for row in rows.tolist()]
        return Query(Wording(text), vector, rows, cosines, near, but is not None)

    def hear(self, case_id: str, text: str, vector: Array, answer: Values) -> None:
        """Keeps a team's labels that have no grade. They are weak evidence, never a case."""
        if labels := {path: answer[path] for path in self.job.labels if path in answer}:
            if len(self.ungraded.cases) >= MOST_UNGRADED:
                self.ungraded = self.ungraded.latest(MOST_UNGRADED // 2)
            self.ungraded.add([Case(case_id, Wording(text), labels)], vector[None])
