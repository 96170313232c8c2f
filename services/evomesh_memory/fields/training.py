"""Trains a job's tagger, and finds out what it reads in texts that it has not seen."""

import multiprocessing
from collections.abc import Mapping, Sequence
from typing import Any, cast

from pebble import ProcessPool

from evomesh.answers.compare.fields import FieldPath
from evomesh_memory.fields.extraction import Values
from evomesh_memory.fields.tagger import Reading, Span, Tagger, Tokenized, fit_tagger

LEAST_KNOWN = 0.9  # the share of cases that must say where a field stands, or that it is absent
FOLDS = 3

Labelled = Mapping[str, tuple[str, Values]]  # each case's text and right values, by its id
Marks = dict[FieldPath, dict[str, Span | None]]
Trained = tuple[Tagger, dict[str, Reading]]


def train_apart(cases: Labelled, paths: Sequence[FieldPath], held_out: Sequence[str]) -> Trained:
    """Trains in a process of its own: the library keeps Python's lock, and would stall answers."""
    spawn = cast(Any, multiprocessing.get_context("spawn"))
    with ProcessPool(1, context=spawn) as worker:
        trained: Trained = worker.schedule(train, [cases, paths, held_out]).result()
    return trained


def train(cases: Labelled, paths: Sequence[FieldPath], held_out: Sequence[str]) -> Trained:
    tokens = {one: Tokenized(text) for one, (text, _) in cases.items()}
    marks, unseen = _marks(cases, tokens, paths), dict[str, Reading]()
    for fold in (held_out[n::FOLDS] for n in range(FOLDS)):
        without = _fit(marks, {one: tokens[one] for one in tokens.keys() - fold})
        unseen |= {one: without.read(tokens[one]) for one in fold}
    return _fit(marks, tokens), unseen


def _marks(cases: Labelled, tokens: Mapping[str, Tokenized], paths: Sequence[FieldPath]) -> Marks:
    marks: Marks = {path: {} for path in paths}
    for one, (_, truth) in cases.items():
        for path in truth.keys() & marks.keys():
            value = truth[path]
            span = tokens[one].span_of(value) if value and isinstance(value, str) else None
            if span or value is None:
                marks[path][one] = span
    return {path: spans for path, spans in marks.items() if len(spans) >= LEAST_KNOWN * len(cases)}


def _fit(marks: Marks, tokens: Mapping[str, Tokenized]) -> Tagger:
    return fit_tagger(
        {
            path: [(tokens[one], span) for one, span in spans.items() if one in tokens]
            for path, spans in marks.items()
        }
    )
