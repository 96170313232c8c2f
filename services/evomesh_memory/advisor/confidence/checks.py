"""Learns what a program can check of a value: that the text has it, its form, or its rounding."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice

from evomesh.answers.compare.fields import FieldPath
from evomesh.answers.compare.tables import is_table
from evomesh.answers.spec.checks import FieldCheck
from evomesh.messages.assessment import WHOLE
from evomesh_memory.advisor.cases.parts import Values
from evomesh_memory.advisor.cases.store import Case

CHECKED = 5000  # of the latest cases
LEAST_VALUES = 20  # after so many without an exception, the next is one less than a time in twenty
LEAST_DISTINCT = 10  # fewer are a list of choices
LATEST_VALUES = 500
SLIPS = 0.01  # the share of values that may be a labeller's mistakes
LEAST_ROUNDED = 10  # values that have just so many decimals
MOST_FIELDS = 50
MOST_RUNS = 20
_RUN = re.compile(r"([0-9]+)|([A-Z]+)|([a-z]+)|(.)", re.DOTALL)
_CLASSES = ("[0-9]", "[A-Z]", "[a-z]")


def learn_checks(cases: Sequence[Case]) -> tuple[FieldCheck, ...]:
    """Gives the checks that the cases bear out. They come oldest first."""
    checks = (_check(path, found) for path, found in varied_columns(cases).items())
    return tuple(filter(None, (_rounding(cases), *checks)))[:MOST_FIELDS]


def varied_columns(cases: Sequence[Case]) -> dict[FieldPath, list[Case]]:
    """Gives the fields and columns that have had many plain values, with their latest cases."""
    seen: dict[FieldPath, list[Case]] = defaultdict(list)
    for case in cases[-CHECKED:]:
        for path in case.columns:
            seen[path].append(case)
    varied = {}
    for path, found in seen.items():
        values = [value for case in found[-LATEST_VALUES:] for value in case.columns[path]]
        are_plain = not any(isinstance(one, dict | list) for one in values)
        if len(found) >= LEAST_VALUES and are_plain and len(set(values)) >= LEAST_DISTINCT:
            varied[path] = found[-LATEST_VALUES:]
    return varied


def oddly_empty(values: Values, newest: Iterable[Case]) -> list[FieldPath]:
    """Finds the tables that an answer leaves without rows, though no recent case does."""
    empty = [path for path, value in values.items() if value in (None, [])]
    cases = list(islice(newest, LATEST_VALUES)) if empty else []
    known = {path: [one.values[path] for one in cases if path in one.values] for path in empty}
    return [path for path, right in known.items() if right and all(map(is_table, right))]


def _check(path: FieldPath, cases: Sequence[Case]) -> FieldCheck | None:
    values = [value for case in cases for value in case.columns[path]]
    texts = [one for one in values if isinstance(one, str)]
    are_texts = len(texts) == len(values)
    quoted = are_texts and _always([path in case.quoted for case in cases])
    stated = not quoted and _always([path in case.stated for case in cases])
    pattern = common_form(texts) if are_texts else None
    multiline = any("\n" in one for one in texts)
    check = FieldCheck(
        path=path, quoted=quoted, multiline=multiline, stated=stated, pattern=pattern
    )
    return check if quoted or stated or pattern else None


def _rounding(cases: Sequence[Case]) -> FieldCheck | None:
    """Rounded numbers pile up at their last decimal, where exact ones thin out."""
    answered = [case for case in cases[-LATEST_VALUES:] if WHOLE in case.values]
    counts = Counter(case.decimals for case in answered)
    for decimals in sorted(filter(None, counts), reverse=True):
        check = FieldCheck(path=WHOLE, decimals=decimals)
        if decimals > 1 and counts[decimals] >= max(LEAST_ROUNDED, counts[decimals - 1]):
            holds = [not case.breaks(check) for case in answered]
            return check if len(holds) >= LEAST_VALUES and _always(holds) else None
    return None


def common_form(values: Sequence[str]) -> str | None:
    """Gives the pattern of values such as AB-1234. It holds no letter or digit of theirs."""
    runs = [_runs(value) for value in values]
    shapes = [tuple(kind for kind, _ in one) for one in runs]
    shape = Counter(shapes).most_common(1)[0][0]
    # Mere words have no form: the next name may well have a hyphen.
    has_form = _CLASSES[0] in shape or shape == (_CLASSES[1],)
    is_private = any(kind.isalnum() for kind in shape)  # a letter of another script
    if not has_form or is_private or len(shape) > MOST_RUNS:
        return None
    if not _always([one == shape for one in shapes]):
        return None
    alike = (one for one, theirs in zip(runs, shapes, strict=True) if theirs == shape)
    lengths = [{length for _, length in column} for column in zip(*alike, strict=True)]
    return "".join(kind + _repeat(known) for kind, known in zip(shape, lengths, strict=True))


def _runs(value: str) -> list[tuple[str, int]]:
    """Cuts a value into runs of one class of character, each with its length, until too many."""
    return [
        ((*_CLASSES, re.escape(run[0]))[(run.lastindex or 0) - 1], len(run[0]))
        for run in islice(_RUN.finditer(value), MOST_RUNS + 1)
    ]


def _repeat(lengths: set[int]) -> str:
    return "+" if len(lengths) > 1 else "" if lengths == {1} else f"{{{min(lengths)}}}"


def _always(held: Sequence[bool]) -> bool:
    """Forgives a few slips, but not two among the latest values: the rule may have changed."""
    return held[-LEAST_VALUES:].count(False) < 2 and held.count(False) <= SLIPS * len(held)
