"""Turns an archive of format 1 into an export of today's."""

from collections import defaultdict
from collections.abc import Collection, Mapping

from evomesh.exports import Export, ExportedCase, ExportedLesson
from evomesh.format1.archive import OldAgent, OldLesson, Tables, TaggedRef
from evomesh.format1.balances import records_of
from evomesh.format1.cases import Remains, bare_spec, case_of, salted_tags
from evomesh.format1.uids import CaseUids, origin_of
from evomesh.records import Agent, LifecycleState, Roster, TaskRef
from evomesh.text import sha256_hex


def convert(tables: Tables, uids: CaseUids, salt: str) -> Export:
    """Archives that are converted with the same `uids` share their cases."""
    uids.note_lessons(tables.lessons.values())
    holders: dict[str, set[str]] = defaultdict(set)
    for name, bucket in tables.buckets.items():
        for lesson_id in bucket.lessons:
            holders[lesson_id].add(name.partition(":")[0])
    lessons = sorted(tables.lessons.values(), key=lambda lesson: lesson.source.time)
    remains = _remains(tables, lessons, uids)
    cases = {uid: case_of(uid, found, holders, salt) for uid, found in remains.items()}
    written = [_lesson(one, tables, holders, uids) for one in lessons if not one.is_bare_case]
    roster = _roster(tables, cases, salt)
    return Export.model_construct(
        roster=roster,
        # Format 1 kept no task's choices or schema with a case, but only their digests here.
        niches={n: one.replace(missing_forms=one.shapes) for n, one in tables.niches.items()},
        records=records_of(tables),
        cases=tuple(sorted(cases.values(), key=lambda case: (case.spec.has_context, case.given))),
        lessons=(*written, *_reflections(remains, cases)),
    )


def _remains(tables: Tables, lessons: Collection[OldLesson], uids: CaseUids) -> dict[str, Remains]:
    by_uid: dict[str, Remains] = defaultdict(Remains)
    for lesson in (one for one in lessons if one.kind != "added"):
        found = by_uid[uids.of_origin(origin_of(lesson.id))]
        found.lessons.append(lesson)
        found.time = found.time or lesson.source.time
        if lesson.case:
            found.vector = tables.lesson_vectors.get(lesson.id)
    for key, precedent in sorted(tables.bank.items()):
        task_id = precedent.source.task if precedent.source else None
        found = by_uid[uids.of_precedent(task_id, precedent.prompt)]
        found.precedent, found.time = precedent, found.time or int(key) / 1e9
        found.vector = found.vector or tables.bank_vectors.get(key)
    return by_uid


def _lesson(
    lesson: OldLesson, tables: Tables, holders: Mapping[str, Collection[str]], uids: CaseUids
) -> ExportedLesson:
    is_added = lesson.kind == "added"
    return ExportedLesson(
        uid=lesson.id[1:],
        kind=lesson.kind,
        niche=lesson.niche,
        text=lesson.text,
        case=None if is_added else uids.of_origin(origin_of(lesson.id)),
        authors=lesson.source.agents if lesson.source.dreamt else (),
        holders=None if is_added else tuple(sorted(holders[lesson.id])),
        time=lesson.source.time,
        vector=None if lesson.case else tables.lesson_vectors.get(lesson.id),
        uses=lesson.record,
    )


def _reflections(
    remains: Mapping[str, Remains], cases: Mapping[str, ExportedCase]
) -> list[ExportedLesson]:
    return [
        ExportedLesson(
            uid=sha256_hex(f"{uid} {found.precedent.reflection}")[:16],
            kind="reflection",
            niche=found.precedent.niche,
            text=found.precedent.reflection,
            case=uid,
            authors=work.team[:1] if (work := cases[uid].teamwork) else (),
            holders=(),
            time=found.time,
        )
        for uid, found in remains.items()
        if found.precedent and found.precedent.reflection
    ]


def _roster(tables: Tables, cases: dict[str, ExportedCase], salt: str) -> Roster:
    """Adds an ungraded case for each task that only a persona tells of."""
    known = {(case.spec.id, case.tags): uid for uid, case in cases.items()}

    def ref(source: TaggedRef, niche: str | None) -> TaskRef:
        tags = salted_tags(source.tags, salt)
        if (uid := known.get((source.task, tags))) is None:
            uid = sha256_hex(" ".join((source.task, *source.tags)))[:16]
            spec = bare_spec(uid, source.task, niche)
            cases[uid] = ExportedCase(spec=spec, tags=tags, scores=None, source="import", given=0)
        return TaskRef(task=source.task, case=uid)

    def agent(old: OldAgent) -> Agent:
        sources = tuple(ref(source, old.specialty) for source in old.persona_sources)
        return Agent(**dict(old) | {"persona_sources": sources})

    state = next(iter(tables.ledger.values()), LifecycleState())
    weak = {name: form.weak_rounds for name, form in tables.forms.items() if form.weak_rounds}
    return Roster(
        agents={name: agent(old) for name, old in tables.agents.items()},
        departed={name: agent(old) for name, old in tables.departed.items()},
        state=state.replace(weak_rounds=weak),
        statuses=tables.standings,
    )
