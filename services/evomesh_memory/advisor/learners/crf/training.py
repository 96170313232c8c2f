"""Trains a job's tagger, and finds out what it reads in texts that it has not seen."""

import os
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from pydantic import JsonValue

from evomesh.answers.compare.fields import FieldPath
from evomesh.hosting.workers import Worker
from evomesh_memory.advisor.cases.parts import Values
from evomesh_memory.advisor.cases.tokens import Span
from evomesh_memory.advisor.learners.crf.layout import UNDER
from evomesh_memory.advisor.learners.crf.leftovers import learn_leftovers
from evomesh_memory.advisor.learners.crf.model import Crf, Habits, Reading, Tokenized, fit_field

LEAST_KNOWN = 0.9  # the share of cases that must name a field, if only as absent
LEAST_FOUND = 0.5  # of a field's values, which must be whole tokens
FOLDS = 3
ALL = slice(None)
CHARACTERS_FOR_WORKER = 100_000  # over all fields; fewer are fitted about as fast as one starts
LONGEST_SECONDS = 600  # a fit takes seconds

Labelled = Mapping[str, tuple[str, Values]]  # each case's text and right values, by its id
Trained = tuple[Crf, dict[str, Reading]]


def train_apart(cases: Labelled, paths: Sequence[FieldPath], held_out: Sequence[str]) -> Trained:
    """Trains in other processes: the library keeps Python's lock, and would stall answers.

    A large job's fits are shared out, since its first task waits for them.
    """
    size = len(paths) * sum(len(text) for text, _ in cases.values())
    count = min(os.cpu_count() or 1, FOLDS + 1, 1 + size // CHARACTERS_FOR_WORKER)

    def run(worker: Worker, first: int) -> Trained:
        own = slice(first, None, count)
        return worker.call(train, cases, paths, held_out, own, seconds=LONGEST_SECONDS)

    with ThreadPoolExecutor(count) as threads, ExitStack() as started:
        workers = [started.enter_context(Worker()) for _ in range(count)]
        shares = list(threads.map(run, workers, range(count)))
    return shares[0][0], {one: read for _, unseen in shares for one, read in unseen.items()}


def train(
    cases: Labelled, paths: Sequence[FieldPath], held_out: Sequence[str], share: slice = ALL
) -> Trained:
    """Makes its `share` of the fits. The first is to all cases, and each other lacks one fold."""
    tokens = {one: Tokenized(text) for one, (text, _) in cases.items()}
    given = {p: {one: own[p] for one, (_, own) in cases.items() if p in own} for p in paths}
    marks = {path: spans for path in paths if (spans := _marks(given[path], tokens))}
    habits = {path: _habits([*given[path].values()]) for path in marks}

    def fit(left_out: Collection[str] = ()) -> dict[FieldPath, bytes]:
        marked = {
            path: [(tokens[one], span) for one, span in spans.items() if one not in left_out]
            for path, spans in marks.items()
        }
        return {path: fit_field(texts) for path, texts in marked.items() if texts}

    folds = [None, *(set(held_out[n::FOLDS]) for n in range(FOLDS))][share]
    unseen = dict[str, Reading]()
    for fold in filter(None, folds):
        without = Crf(fit(fold), habits)
        unseen |= {one: without.read(tokens[one]) for one in fold}
    if None not in folds:
        return Crf({}), unseen
    leftovers = learn_leftovers(
        (tokens[one], {path: truth.get(path) for path in marks})
        for one, (_, truth) in cases.items()
    )
    return Crf(fit(), habits, leftovers), unseen


def _habits(values: Sequence[JsonValue]) -> Habits:
    absent = Counter("" if one == "" else None for one in values if one in (None, ""))
    is_multiline = any("\n" in str(one) for one in values)
    return Habits(tuple(one for one, _ in absent.most_common(1)), is_multiline)


def _marks(
    given: Mapping[str, JsonValue], tokens: Mapping[str, Tokenized]
) -> dict[str, Span | None]:
    """Gives each case's place of one field, or nothing if too few cases show it."""
    values = {one: str(value) for one, value in given.items() if value not in (None, "")}
    places = {one: found for one in values if (found := tokens[one].spans_of(values[one]))}
    if len(given) < LEAST_KNOWN * len(tokens) or len(places) < LEAST_FOUND * len(values):
        return {}
    # A total may also be the only item's price, and the cash. The words that it usually
    # stands under tell which place is meant.
    headings = {
        one: {at: [f for f in tokens[one].layout[at[0]] if f.startswith(UNDER)] for at in found}
        for one, found in places.items()
    }
    counts = Counter(word for own in headings.values() for word in set().union(*own.values()))

    def best(own: Mapping[Span, list[str]]) -> Span:
        scores = {span: sum(counts[word] for word in words) for span, words in own.items()}
        return max(reversed(scores) if any(scores.values()) else scores, key=scores.__getitem__)

    meant = {one: best(own) for one, own in headings.items()}
    return {one: meant.get(one) for one in given if one in meant or one not in values}
