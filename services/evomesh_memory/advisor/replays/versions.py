"""Picks the stored cases to ask under two versions of a job.

A check asks a few cases of each label, and those nearest to the words that have changed. It then
spreads from each answer that changes, so it costs little unless a rule has changed.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from random import Random
from typing import Any, get_args

import numpy as np
from sqlalchemy import Select, select

from evomesh.embeddings.vectors import Array, from_bytes, unpack
from evomesh.errors import Conflict
from evomesh.job import JobDefinition, JobVersion
from evomesh.kinds.registry import kind_of
from evomesh.messages.versions import CasePair, Finding, Findings, Replay, TrialQuery
from evomesh.messages.work import TaskSpec
from evomesh.records import Vector
from evomesh_memory.advisor.cases.parts import label_parts, values_of
from evomesh_memory.advisor.replays.exams import answer_key_of, can_ask
from evomesh_memory.advisor.retrieval.index import CaseIndex
from evomesh_memory.database.rows import SPEC, VECTOR, spec_of, vector_of
from evomesh_memory.database.schema import cases, grades, jobs, standings
from evomesh_memory.database.transaction import Reader, Row, Writer
from evomesh_memory.ledger.heirs import Heir, carried
from evomesh_memory.ledger.jobs import job_of
from evomesh_memory.ledger.named_jobs import find_job, question_of, read_job, versions_of
from evomesh_memory.ledger.versions.standings import inherited, is_job, set_standing

FOR_EACH_LABEL = 2
LEAST_ASKED, MOST_ASKED = 24, 400  # at first
NEAR_A_PASSAGE, MOST_PASSAGES = 12, 16
NEAR_A_CHANGE = 8  # so that asking dies out where fewer than one answer in eight changes
NEAR_A_DISPUTE = 3
MOST_UNCLEAR = 4  # of a label, for each of which another case is asked
MOVED_SHARE = 0.25  # of a label's cases, beyond which those that nothing bears out are doubted too
MOST_CHANGES = 200  # of a label, after which the rest are doubted without the cost of asking
AT_ONCE = 32
_ASKED = (
    select(*SPEC, *VECTOR, *(cases.c[name] for name in ("pk", "label", "key", "grade", "grader")))
    .add_columns(grades.c.feedback)
    .join_from(cases, grades, cases.c.grade == grades.c.seq)
    .where(cases.c.label.is_not(None), cases.c.doubt.is_(None))
)


def compared_versions(db: Reader, job: Row) -> tuple[JobVersion, JobVersion]:
    """Gives the version that a job's cases come from, and its latest."""
    known = versions_of(db, job.tenant, job.name)
    earlier = [one for one in known if one.version <= job.compared_with]
    return (earlier or known)[-1], known[-1]


def begin_check(db: Writer, job: Row, version: int, passages: Sequence[Vector]) -> None:
    if versions_of(db, tenant := job.tenant, job.name)[-1].version != version:
        return
    question = question_of(db, tenant, job.name)
    rows = db.all(_unasked(tenant, job.name, question).add_columns(cases.c.spec, cases.c.form))
    by_labels = defaultdict(list)
    for row in Random(0).sample(rows, len(rows)):
        form = row.form or row.spec.form
        values = values_of(row.label, form)
        by_labels[repr([values.get(part) for part in label_parts(form)])].append(row.grade)
    each = max(FOR_EACH_LABEL, LEAST_ASKED // max(len(by_labels), 1))
    wanted = [grade for some in by_labels.values() for grade in some[:each]][:MOST_ASKED]
    wanted += _nearest(rows, map(unpack, passages), NEAR_A_PASSAGE)
    set_standing(db, question, {"wanted": wanted})
    db.run(jobs.update().where(*is_job(tenant, job.name)).values(checking="running"))


def wanted_cases(db: Reader, row: Row) -> Replay:
    """Gives the next cases of a job's check. `row` is the job's."""
    question = question_of(db, row.tenant, row.name)
    wanted = inherited(row.tenant, row.name, question, "wanted").with_only_columns(cases.c.pk)
    keys, (old, new) = db.column(wanted.limit(AT_ONCE)), compared_versions(db, row)
    rows = [one for one in db.among(_ASKED, cases.c.pk, keys) if _is_comparable(one)]
    numbers = db.column(select(cases.c.grade).where(cases.c.pk.in_(keys)))
    replay = _replay(db, row.tenant, row.name, rows, old.definition, new.definition)
    return replay.replace(unfit=tuple(set(numbers) - {pair.grade for pair in replay.pairs}))


def store_findings(db: Writer, found: Findings) -> None:
    """Stores them, and has the cases asked that they cast doubt on."""
    tenant, name, question = found.tenant, found.name, found.question
    if find_job(db, tenant, name) is None or question != question_of(db, tenant, name):
        return
    by_finding: dict[str, list[int]] = defaultdict(list)
    for grade, finding in found.by_grade.items():
        by_finding[finding].append(grade)
    set_standing(db, question, by_finding)
    asked = _asked(db, found)
    unclear = Counter(row.label for row in asked if row.standing != "holds")
    changed = Counter(row.label for row in asked if row.standing == "changed")
    described = inherited(tenant, name, question, "unclear", "unfit", "changed").add_columns(
        cases.c.label, cases.c.spec, *VECTOR
    )
    wanted: list[int] = []
    swept: set[int] = set()
    news = db.among(described, standings.c.grade, found.by_grade)
    unasked = db.all(_unasked(tenant, name, question)) if news else []
    for row in news:
        alike = [one for one in unasked if one.label == row.label or not row.spec.form.choices]
        count = changed[row.label] if row.spec.form.choices else changed.total()
        if row.standing == "changed" and count >= MOST_CHANGES:
            swept.update(one.grade for one in alike)
        elif row.standing == "changed":
            wanted += _nearest(alike, [from_bytes(row.vector or b"")], NEAR_A_CHANGE, wanted)
        elif row.spec.form.choices and unclear[row.label] <= MOST_UNCLEAR:
            wanted += [one.grade for one in alike if one.grade not in wanted][:1]
    set_standing(db, question, {"wanted": wanted, "changed": swept})
    if not db.first(inherited(tenant, name, question, "wanted").limit(1)):
        _end_check(db, found)


def unasked_near(
    db: Reader, index: CaseIndex, spec: TaskSpec, vector: Vector
) -> tuple[int, list[int]]:
    """Gives a task's question, and the grades of its nearest cases that were never asked."""
    name, niche = str(spec.job_name), index.of_niche(spec.tenant, spec.niche, vector)
    near = [case.uid for case, _ in niche.nearest(vector, NEAR_A_DISPUTE, spec.job)]
    question = question_of(db, spec.tenant, name)
    found = db.among(inherited(spec.tenant, name, question, "unasked"), cases.c.uid, near)
    return question, [row.grade for row in found]


def trial_cases(db: Reader, query: TrialQuery) -> Replay:
    """Draws graded cases at random, and the same ones each time."""
    job, own = read_job(db, query), (cases.c.tenant == query.tenant, cases.c.job_name == query.name)
    usable = _ASKED.where(*own, *([cases.c.niche == job.niche_in_use] if job.niche_in_use else []))
    usable = usable.where(grades.c.source != "silence")  # it may have accepted a wrong answer
    keys = db.column(usable.with_only_columns(cases.c.pk).order_by(cases.c.pk))
    drawn = Random(0).sample(keys, min(len(keys), 2 * query.wanted.cases))
    found = {row.pk: row for row in db.among(usable, cases.c.pk, drawn)}
    rows = [found[key] for key in drawn if can_ask(found[key])]
    new = query.wanted.definition or job.definition
    replay = _replay(db, query.tenant, job.name, rows, job.definition, new)
    if not replay.pairs:
        raise Conflict(
            f"{job.name} has no graded case that can be asked again so. That takes a right answer "
            "which the new version admits, and a task with no context, tools or judge."
        )
    return replay.replace(pairs=replay.pairs[: query.wanted.cases])


def _end_check(db: Writer, found: Findings) -> None:
    asked = _asked(db, found)
    sizes = Counter(row.label for row in asked)
    changed = Counter(row.label for row in asked if row.standing == "changed")
    moved = {one for one, count in changed.items() if count > max(1, MOVED_SHARE * sizes[one])}
    unclear = [row.grade for row in asked if row.standing != "holds" and row.label in moved]
    set_standing(db, found.question, {"changed": unclear})
    running = (*is_job(found.tenant, found.name), jobs.c.checking == "running")
    db.run(jobs.update().where(*running).values(checking=None))


def _asked(db: Reader, found: Findings) -> Sequence[Row]:
    asked = inherited(found.tenant, found.name, found.question, *get_args(Finding))
    return db.all(asked.add_columns(cases.c.label))


def _unasked(tenant: str, name: str, question: int) -> Select[Any]:
    rows = inherited(tenant, name, question, "unasked").where(cases.c.label.is_not(None))
    return rows.add_columns(cases.c.label, *VECTOR).order_by(cases.c.pk)


def _nearest(
    rows: Sequence[Row], vectors: Iterable[Array], count: int, but: Collection[int] = ()
) -> list[int]:
    found = []
    for vector in vectors:
        size = 2 * len(vector)
        alike = [one for one in rows if len(one.vector or b"") == size and one.grade not in but]
        cosines = np.array([from_bytes(one.vector) @ vector for one in alike])
        found += [alike[place].grade for place in np.argsort(-cosines)[:count]]
    return found


def _is_comparable(row: Row) -> bool:
    """Two free texts differ even under one version."""
    kind, key = kind_of(row.spec.form), answer_key_of(row)
    is_literal = key is not None and key.grader in ("exact", "f1")
    return can_ask(row) and (kind.has_one_answer or kind.is_json or is_literal)


def _replay(
    db: Reader, tenant: str, name: str, rows: Iterable[Row], old: JobDefinition, new: JobDefinition
) -> Replay:
    heirs, pairs = (Heir(old), Heir(new)), []
    for row in rows:
        spec = spec_of(row).replace(vector=vector_of(row), unchecked=False)
        before, after = (_under(heir, spec, row) for heir in heirs)
        if before and after and not db.settings.tool_servers(tenant, spec.niche):
            label, fits = carried(row.label, spec.form, after.form)
            pairs += [CasePair(grade=row.grade, label=label, old=before, new=after)] * fits
    answered = (cases.c.tenant == tenant, cases.c.job_name == name, cases.c.tokens > 0)
    latest = select(cases.c.teamwork).where(*answered).order_by(cases.c.submitted.desc())
    work = db.value(latest.limit(1)) if pairs else None
    return Replay(
        tenant=tenant,
        name=name,
        version=versions_of(db, tenant, name)[-1].version,
        question=question_of(db, tenant, name),
        agent=work.team[0] if work and work.team else None,
        pairs=tuple(pairs),
    )


def _under(heir: Heir, spec: TaskSpec, row: Row) -> TaskSpec | None:
    form, instruction = heir.form_for(spec.form, row.grader), heir.definition.instruction
    if form is None:
        return None
    return spec.replace(instruction=instruction, form=form, job=job_of(instruction, form))
