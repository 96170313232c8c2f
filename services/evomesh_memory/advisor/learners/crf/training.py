"""Trains a job's tagger, and finds out what it reads in texts that it has not seen."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from evomesh.answers.compare.fields import FieldPath
from evomesh.hosting.workers import Worker
from evomesh_memory.advisor.cases.parts import Values
from evomesh_memory.advisor.learners.crf.leftovers import learn_leftovers
from evomesh_memory.advisor.learners.crf.model import Crf, Reading, Tokenized, fit_crf
from evomesh_memory.advisor.learners.crf.tokens import Span

LEAST_KNOWN = 0.9  # the share of cases that must say where a field stands, or that it is absent
LEAST_FOUND = 0.5  # of a field's values, which must be whole tokens
FOLDS = 3
LONGEST_SECONDS = 600  # a fit takes seconds

Labelled = Mapping[str, tuple[str, Values]]  # each case's text and right values, by its id
Marks = dict[FieldPath, dict[str, Span | None]]
Trained = tuple[Crf, dict[str, Reading]]


def train_apart(cases: Labelled, paths: Sequence[FieldPath], held_out: Sequence[str]) -> Trained:
    """Trains in a process of its own: the library keeps Python's lock, and would stall answers."""
    with Worker() as worker:
        return worker.call(train, cases, paths, held_out, seconds=LONGEST_SECONDS)


def train(cases: Labelled, paths: Sequence[FieldPath], held_out: Sequence[str]) -> Trained:
    tokens = {one: Tokenized(text) for one, (text, _) in cases.items()}
    marks, unseen = _marks(cases, tokens, paths), dict[str, Reading]()
    blank = frozenset(path for path in marks if _count(cases, path, "") > _count(cases, path, None))
    for fold in (held_out[n::FOLDS] for n in range(FOLDS)):
        without = _fit(marks, blank, {one: tokens[one] for one in tokens.keys() - fold})
        unseen |= {one: without.read(tokens[one]) for one in fold}
    leftovers = learn_leftovers(
        (tokens[one], {path: truth.get(path) for path in marks})
        for one, (_, truth) in cases.items()
    )
    return replace(_fit(marks, blank, tokens), leftovers=leftovers), unseen


def _count(cases: Labelled, path: FieldPath, value: str | None) -> int:
    return sum(path in truth and truth[path] == value for _, truth in cases.values())


def _marks(cases: Labelled, tokens: Mapping[str, Tokenized], paths: Sequence[FieldPath]) -> Marks:
    marks: Marks = {path: {} for path in paths}
    for one, (_, truth) in cases.items():
        for path in truth.keys() & marks.keys():
            value = truth[path]
            spans = tokens[one].spans_of(value) if value and isinstance(value, str) else []
            if spans or value in (None, ""):
                marks[path][one] = next(iter(spans), None)

    def is_taught(path: FieldPath) -> bool:
        values = sum(bool(truth.get(path)) for _, truth in cases.values())
        found = sum(span is not None for span in marks[path].values())
        return len(marks[path]) >= LEAST_KNOWN * len(cases) and found >= LEAST_FOUND * values

    return {path: spans for path, spans in marks.items() if is_taught(path)}


def _fit(marks: Marks, blank: frozenset[FieldPath], tokens: Mapping[str, Tokenized]) -> Crf:
    tagger = fit_crf(
        {
            path: [(tokens[one], span) for one, span in spans.items() if one in tokens]
            for path, spans in marks.items()
        }
    )
    return replace(tagger, blank=blank)
