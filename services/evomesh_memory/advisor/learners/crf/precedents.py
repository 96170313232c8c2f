"""How the tagger has fared in a field whose right values are not always in the text.

A scan misspells a shop's address in the same way each time, so the same words fare alike.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from math import log1p

from evomesh.answers.compare.fields import FieldPath
from evomesh_memory.advisor.cases.store import Case
from evomesh_memory.advisor.learners.crf.spelling import Reading, Value


@dataclass(frozen=True)
class Precedents:
    verdicts: Mapping[Value, Mapping[str | None, bool]] = field(default_factory=dict)  # by case
    in_text: float = 1  # the share of the right values that it did not list

    def signals(self, words: Value, but: str | None) -> dict[str, float]:
        """Tells how often it was right to read these words, `but` for one case."""
        known = [right for case, right in self.verdicts.get(words, {}).items() if case != but]
        counts = {"confirmed": known.count(True), "refuted": known.count(False)}
        return {name: round(log1p(count), 3) for name, count in counts.items() if count}


def learn_precedents(path: FieldPath, read: Iterable[tuple[Case, Reading]]) -> Precedents:
    verdicts = defaultdict[Value, dict[str | None, bool]](dict)
    missed = [True]
    for case, reading in read:
        if path in reading and path in case.columns:
            if words := likeliest(reading, path):
                verdicts[words][case.id] = case.has(path, words)
            if case.values[path] not in [*reading[path]]:
                missed.append(path in case.quoted)
    return Precedents(dict(verdicts), round(sum(missed) / len(missed), 3))


def likeliest(reading: Reading, path: FieldPath) -> Value:
    return next(iter(reading.get(path, ())), None)
