"""What is particular to forgotten tasks: the terms of their input that no other task's holds."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Set

from pydantic import JsonValue
from sqlalchemy import select

from evomesh.answers.compare.fields import field_name
from evomesh.answers.parse.json_text import decoded
from evomesh.answers.spec.key import AnswerKey
from evomesh.text import sha256_hex
from evomesh_memory.database.rows import SPEC, spec_of
from evomesh_memory.database.schema import cases, grades
from evomesh_memory.database.transaction import Reader, Row, chunks
from evomesh_memory.ledger.forgetting.terms import terms_among

AT_ONCE = 500
_TASKS = select(*SPEC, cases.c.pk, cases.c.key)
_GRADES = select(grades.c.seq, grades.c.case, grades.c.feedback, grades.c.scores)


def digest_of(term: str) -> str:
    """Stands for a term wherever one is stored."""
    return f"term:{sha256_hex(term)[:12]}"


class Particulars:
    """Tells which terms no task of the tenant holds, once the forgotten ones are deleted."""

    def __init__(self, db: Reader, tenant: str) -> None:
        self._db, self.tenant = db, tenant
        self._looked_up: set[str] = set()
        self._found: set[str] = set()

    def among(self, terms: Set[str]) -> set[str]:
        """It may read every task, so ask for many terms at once."""
        if unknown := set(terms) - self._looked_up:
            self._looked_up |= unknown
            own = select(cases.c.pk).where(cases.c.tenant == self.tenant)
            for _, text in inputs_of(self._db, self._db.column(own.order_by(cases.c.pk.desc()))):
                unknown -= terms_among(text, unknown)
                if not unknown:
                    break
            self._found |= unknown
        return self._found & terms


def inputs_of(db: Reader, keys: Collection[int]) -> Iterator[tuple[int, str]]:
    """Gives all that people wrote for each case: its task, its references and its feedback."""
    for some in chunks(keys, AT_ONCE):
        given = grades_of(db, some)
        for case in db.among(_TASKS, cases.c.pk, some):
            yield case.pk, "\n".join(filter(None, _written(case, given[case.pk])))


def grades_of(db: Reader, keys: Collection[int]) -> dict[int, list[Row]]:
    by_case = defaultdict(list)
    for grade in db.among(_GRADES, grades.c.case, keys):
        by_case[grade.case].append(grade)
    return by_case


def stated(key: AnswerKey) -> tuple[str, ...]:
    """Gives the references without the free text that was filled in from the team's answer."""

    def without_unchecked(value: JsonValue, *path: str | int) -> JsonValue:
        if isinstance(value, list):
            return [without_unchecked(row, *path, number) for number, row in enumerate(value)]
        if not isinstance(value, dict):
            return value
        names = (name for name in value if field_name((*path, name)) not in key.unchecked)
        return {name: without_unchecked(value[name], *path, name) for name in names}

    if not key.unchecked:
        return key.references
    return tuple(
        json.dumps(without_unchecked(decoded(one)), ensure_ascii=False) for one in key.references
    )


def _written(case: Row, own_grades: Iterable[Row]) -> Iterator[str | None]:
    spec, keys = spec_of(case), [case.key]
    form = spec.form
    yield from (spec.prompt, spec.instruction, *form.choices)
    yield from (turn.content for turn in spec.earlier_turns)
    yield json.dumps(form.json_schema, ensure_ascii=False) if form.json_schema else None
    yield form.tools.model_dump_json() if form.tools else None
    for grade in own_grades:
        if grade.feedback:
            keys.append(grade.feedback.key)
            yield grade.feedback.comment
        elif grade.scores and not case.key:  # an import keeps some labels without their key
            yield grade.scores.correction if grade.scores.had_key else None
    for key in filter(None, keys):
        yield from (*stated(key), *key.tests)
