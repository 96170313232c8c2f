"""Gathers like mistakes for a dream, and other cases of their job for its lesson's trial."""

import json
from collections.abc import Callable, Iterable, Sequence
from itertools import islice

from sqlalchemy import exists, select, true

from evomesh.answers.compare.fields import field_name, grouped, leaves, part_of
from evomesh.answers.parse.json_text import decoded
from evomesh.embeddings.vectors import from_bytes
from evomesh.messages.dreams import (
    TRIAL_FAILURES,
    TRIAL_SUCCESSES,
    Cluster,
    ClusterQuery,
    Mistake,
    Playbook,
)
from evomesh.messages.memory import ExamCase
from evomesh.messages.plan import Plan
from evomesh.messages.requests import Many
from evomesh.text import clipped
from evomesh_memory.advisor.replays.exams import can_be_graded
from evomesh_memory.advisor.replays.playbooks import playbook_of
from evomesh_memory.advisor.retrieval.duplicates import is_duplicate
from evomesh_memory.advisor.retrieval.index import CaseIndex, IndexedCase, NicheIndex
from evomesh_memory.advisor.retrieval.members import shown_afresh
from evomesh_memory.database.rows import SPEC, VECTOR, spec_of, vector_of
from evomesh_memory.database.schema import cases, grades, lessons
from evomesh_memory.database.transaction import Reader, Row
from evomesh_memory.ledger.freezing import is_frozen
from evomesh_memory.ledger.lessons.live import lessons_made_from
from evomesh_memory.ledger.privacy import Audience

LOOKED_AT = 60  # of each kind of case
LEAST_FAILURES = 6  # with fewer, hardly any lesson could pass
LEAST_SUCCESSES = 3  # unless most of the job's tasks fail
MISTAKE_CHARACTERS = 600
# In cosine, beyond the nearest failure. Those further off are of another kind, and would make a
# lesson fail its trial for not fixing them.
CLUSTER_WIDTH = 0.15

CASES = select(
    *(*SPEC, *VECTOR, grades.c.seq, grades.c.scores, grades.c.feedback),
    *(cases.c[name] for name in ("uid", "label", "key", "teamwork", "scrubbed")),
    # Or a dream would teach the words of a deleted comment again.
    exists()
    .where(lessons.c.grade == grades.c.seq, lessons.c.void == true(), lessons.c.trial.is_(None))
    .label("is_unsaid"),
).join_from(cases, grades, cases.c.grade == grades.c.seq)


def find_cluster(db: Reader, index: CaseIndex, query: ClusterQuery) -> Many[Cluster]:
    """Gives the cluster round a failure, or nothing if it is too soon for a dream."""
    first = db.first(CASES.where(grades.c.seq == query.grade))
    cluster = first and _cluster(db, index, first, query.agent)
    return Many[Cluster](items=(cluster,) if cluster else ())


def _cluster(db: Reader, index: CaseIndex, first: Row, agent: str) -> Cluster | None:
    spec, vector, rules = spec_of(first), vector_of(first), db.settings.codream

    def is_fresh(row: Row) -> bool:
        is_failure = row.scores.reward < rules.reward_below
        return is_failure and _is_telling(row) and not lessons_made_from(db, [row.uid], dreamt=True)

    if vector is None or is_frozen(db, spec.tenant) or not is_fresh(first):
        return None
    niche = index.of_niche(spec.tenant, spec.niche, vector)
    # A lesson may quote any of its mistakes, and is then shown with each case of the trial.
    users = None if Audience.of(spec, db.settings).closed else (spec.user,)
    playbook = playbook_of(db, spec)

    def nearest(only: Callable[[IndexedCase], bool]) -> list[Row]:
        uids = [case.uid for case, _ in niche.nearest(vector, LOOKED_AT, spec.job, only, users)]
        rows = {row.uid: row for row in db.among(CASES, cases.c.uid, uids)}
        unseen = (rows[uid] for uid in uids if rows[uid].seq not in playbook.grades)
        return list(filter(can_replay, unseen))

    def has_failed(case: IndexedCase) -> bool:
        return _was_asked(case) and case.reward < rules.reward_below

    failures = nearest(has_failed)
    field, alike = _alike(first, failures, db.settings.memory.related_cosine)
    taken = [first]
    fresh = (row for row in alike if is_fresh(row))
    mistakes = [first, *without_repeats(fresh, rules.cluster - 1, taken)]
    if len(mistakes) < rules.cluster:
        return None
    job = (niche.cases[place] for place in niche.places(spec.job, users))
    fair = [has_failed(case) for case in job if case.counts and _was_asked(case)]
    failing = sum(fair) / max(1, len(fair))
    failing_alike = failing * len(alike) / max(1, len(failures))
    known = without_repeats(alike, TRIAL_FAILURES, taken)
    loaded = without_repeats(
        nearest(lambda c: not _was_asked(c)), TRIAL_FAILURES - len(known), taken
    )
    successes = without_repeats(nearest(lambda case: not has_failed(case)), TRIAL_SUCCESSES, taken)
    if len(known) + failing_alike * len(loaded) < LEAST_FAILURES or (
        len(successes) < LEAST_SUCCESSES and failing <= 0.5
    ):
        return None

    def for_trial(*rows: Row) -> tuple[ExamCase, ...]:
        found = (exam_case(db, niche, row, agent, first.teamwork.plan, playbook) for row in rows)
        return tuple(case.replace(method=first.teamwork.method) for case in found)

    return Cluster(
        mistakes=tuple(_mistake(row, field) for row in mistakes),
        field=field,
        failures=for_trial(*known, *loaded),
        successes=for_trial(*successes),
        failing_share=failing_alike,
        playbook=playbook,
    )


def exam_case(
    db: Reader, niche: NicheIndex, row: Row, agent: str, plan: Plan, playbook: Playbook
) -> ExamCase:
    """Gives a case with what it would be shown now, but for the playbook that is being edited."""
    spec = spec_of(row).replace(vector=vector_of(row))
    shown = shown_afresh(db, niche, spec, spec.vector, agent, plan) if spec.vector else ()
    others = tuple(one for one in shown if one != playbook.id)
    return ExamCase(spec=spec, lessons=others, answer=row.label or "")


def can_replay(row: Row) -> bool:
    return can_be_graded(row) and not row.spec.has_context


def _alike(first: Row, failures: Sequence[Row], related: float) -> tuple[str | None, list[Row]]:
    """Finds the failures of the same field, or else the near ones, those of its label first."""

    def wrong_parts(row: Row) -> list[str]:
        return [part for part, right in grouped(row.scores.fields, part_of).items() if not right]

    by_field = {
        field: [row for row in failures if field in wrong_parts(row)]
        for field in filter(None, wrong_parts(first))
    }
    if by_field:
        return max(by_field.items(), key=lambda found: len(found[1]))
    cosines = [(row, _cosine(first, row)) for row in failures]
    nearest = max((c for row, c in cosines if not is_duplicate(first, row, c)), default=0)
    near = [row for row, cosine in cosines if cosine >= max(related, nearest - CLUSTER_WIDTH)]
    return None, sorted(near, key=lambda row: row.label != first.label)


def without_repeats(rows: Iterable[Row], count: int, taken: list[Row]) -> list[Row]:
    """Picks cases that repeat none which is taken, and adds them to those."""

    def repeats(row: Row) -> bool:
        return any(is_duplicate(row, other, _cosine(row, other)) for other in taken)

    before = len(taken)
    for row in islice((row for row in rows if not repeats(row)), count):
        taken.append(row)
    return taken[before:]


def _cosine(one: Row, other: Row) -> float:
    return float(from_bytes(one.vector) @ from_bytes(other.vector))


def _was_asked(case: IndexedCase) -> bool:
    """Tells whether a model has answered it, as none has if it was loaded or recalled."""
    return case.structure not in (None, "recall")


def _is_telling(row: Row) -> bool:
    """Tells whether a failure shows what was wrong with it."""
    return bool(row.teamwork and not row.scrubbed and (row.label or _critique(row)))


def _critique(row: Row) -> str:
    return "" if row.is_unsaid else row.scores.critique


def _mistake(row: Row, field: str | None) -> Mistake:
    def shown(answer: str | None) -> str | None:
        return answer and clipped(_value(answer, field) if field else answer, MISTAKE_CHARACTERS)

    return Mistake(
        grade=row.seq,
        prompt=clipped(row.prompt, MISTAKE_CHARACTERS),
        wrong=shown(row.teamwork.answer),
        right=shown(row.label),
        critique=clipped(_critique(row), MISTAKE_CHARACTERS),
    )


def _value(answer: str, field: str) -> str:
    if not isinstance(fields := decoded(answer), dict):
        return answer
    values = {field_name(path): value for path, value in leaves(fields)}
    return json.dumps(values.get(field), ensure_ascii=False)
