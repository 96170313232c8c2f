"""Derives from the facts which grade holds for a case, and tells the folds what has changed.

Every change of a grade, a rollback and a thaw included, ends in `refresh`. Nothing is ever undone
by hand.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from sqlalchemy import false, select, true

from evomesh.kinds.registry import kind_of
from evomesh.renaming import renamed_form
from evomesh_memory.database.documents import Renaming
from evomesh_memory.database.schema import cases, decisions, grades, holdings, standings
from evomesh_memory.database.transaction import Row, Writer, chunks
from evomesh_memory.ledger.grades.sampling import recount
from evomesh_memory.ledger.heirs import Heir, carried, heirs_of
from evomesh_memory.ledger.jobs import job_of

DERIVED = (
    *("grade", "position", "credit", "label", "counts", "in_balance"),
    *("job", "instruction", "form", "renamed", "doubt"),
)
DOUBTS = ("changed", "retired")
_CASES = select(
    *(cases.c[name] for name in (*DERIVED, "pk", "uid", "tenant", "niche", "spec", "place")),
    *(cases.c.job_name, cases.c.status, cases.c.grader),
    cases.c.teamwork.is_not(None).label("answered"),
)
_SURVIVING = select(
    *(grades.c[name] for name in ("seq", "case", "source", "given", "position", "scores")),
    *(grades.c.in_balance, grades.c.feedback),
).where(
    grades.c.void == false(),
    grades.c.held.is_not(true()),  # for "is null", SQLite would go through that index: every grade
    grades.c.scores.is_not(None),
)
_STANDINGS = select(standings)
_RENAMINGS = (
    select(decisions.c.tenant, decisions.c.niche, decisions.c.seq, decisions.c.body)
    .where(decisions.c.kind == "renaming", decisions.c.void == false())
    .order_by(decisions.c.seq)
)


def precedence(grade: Row) -> tuple[bool, bool, float, int]:
    """Ranks a case's grades: feedback outranks a reference, and silence outranks nothing."""
    return grade.source != "silence", grade.source != "reference", grade.given, grade.seq


def refresh(db: Writer, keys: Collection[int]) -> None:
    if not keys:
        return
    renamings = db.all(_RENAMINGS)
    earliest: dict[tuple[str, str], int | None] = {}
    places: dict[tuple[str, str], list[int]] = defaultdict(list)
    for some in chunks(keys):
        surviving: dict[int, list[Row]] = defaultdict(list)
        for grade in db.among(_SURVIVING, grades.c.case, some):
            surviving[grade.case].append(grade)
        updates, found = {}, db.among(_CASES, cases.c.pk, some)
        heirs = heirs_of(db, [case.job_name for case in found])
        numbers = [grade.seq for its in surviving.values() for grade in its if heirs]
        rows = db.among(_STANDINGS, standings.c.grade, numbers)
        known = {(row.grade, row.question): row.standing for row in rows}
        for case in found:
            heir = heirs.get((case.tenant, case.job_name))
            new = _inherited(case, surviving[case.pk], renamings, heir, known)
            if any(new[name] != getattr(case, name) for name in DERIVED):
                updates[case.pk] = new | {"changed": db.next_seq()}
                niche = (case.tenant, case.niche)
                counted = (case.counts and case.position, new["counts"] and new["position"])
                earliest[niche] = _least(earliest.get(niche), *counted)
                if case.place is not None and not new["in_balance"]:
                    places[niche].append(case.place)
        db.update(cases, updates)
        if not db.settings.rules.shares_cases:
            _give_to_teams(db, [key for key, new in updates.items() if new["grade"]])
    for niche, position in earliest.items():
        db.log_change(*niche, _least(position, *recount(db, *niche, places[niche])))


def _inherited(
    case: Row,
    surviving: Sequence[Row],
    renamings: Sequence[Row],
    heir: Heir | None,
    known: Mapping[tuple[int, int], str],
) -> dict[str, Any]:
    """Derives a case under its job's latest question, given the standings that are `known`."""
    top, *older = [*sorted(surviving, key=precedence, reverse=True), None]
    own = _derive(case, top, surviving, renamings)
    was = own["form"] or case.spec.form
    if not (heir and heir.takes(case) and (form := heir.form_for(was, case.grader))):
        return own
    instruction = heir.definition.instruction
    job = job_of(instruction, form)
    moved = (
        {"job": job, "instruction": instruction or "", "form": form} if job != own["job"] else {}
    )

    def under_heir(grade: Row | None) -> dict[str, Any]:
        new: dict[str, Any] = _derive(case, grade, surviving, renamings) | moved
        standing = known.get((new["grade"], heir.question))
        label, fits = carried(new["label"], was, form) if new["label"] else (None, True)
        doubt = standing if standing in DOUBTS else None
        return new | {"label": label, "doubt": doubt if fits else "retired"}

    # After a return to an earlier question, the grade that it had comes back in place of a doubt.
    proven = (one for one in older if one and known.get((one.seq, heir.question)) == "holds")
    new = under_heir(top)
    return under_heir(next(proven, top)) if new["doubt"] else new


def _derive(
    case: Row, grade: Row | None, surviving: Sequence[Row], renamings: Iterable[Row]
) -> dict[str, Any]:
    spec, label = case.spec, grade and grade.scores.correction
    moves = (one for one in surviving if one.feedback and one.feedback.question)
    move = max(moves, key=precedence, default=None)
    asked = (move.feedback.question if move else None) or spec
    form, renamed = asked.form, {one: one for one in spec.form.choices}
    for row in renamings:
        renaming: Renaming = row.body
        if (row.tenant, row.niche) == (case.tenant, case.niche) and case.pk <= renaming.last_case:
            new_names = dict.fromkeys(renaming.old, renaming.new)
            if grade and grade.seq < row.seq and label and kind_of(form).is_label:
                label = new_names.get(label, label)
            form = form if move and move.seq > row.seq else renamed_form(form, new_names)
            renamed = {first: new_names.get(last, last) for first, last in renamed.items()}
    in_balance = any(one.in_balance for one in surviving)
    can_count = grade is not None and case.answered and not in_balance
    return {
        "grade": grade and grade.seq,
        "position": min((one.position for one in surviving), default=None),
        "credit": grade and grade.scores.reward,
        "label": label,
        "job": job_of(asked.instruction, form) if move or form != spec.form else spec.job,
        "instruction": None if asked.instruction == spec.instruction else asked.instruction or "",
        "doubt": None,
        "form": None if form == spec.form else form,
        "renamed": {old: new for old, new in renamed.items() if old != new} or None,
        "in_balance": in_balance,
        # Whether late feedback counts is for `recount` to say.
        "counts": bool(can_count and (case.place is None or case.counts)),
    }


def _give_to_teams(db: Writer, keys: Collection[int]) -> None:
    """Has the members who took a case remember it, as the paper preset asks."""
    query = select(cases.c.tenant, cases.c.uid, cases.c.teamwork).where(
        cases.c.teamwork.is_not(None)
    )
    taken = db.among(query, cases.c.pk, keys)
    live = select(holdings.c.item).where(holdings.c.void == false())
    held = {row.item for row in db.among(live, holdings.c.item, [case.uid for case in taken])}
    rows = [
        {"tenant": case.tenant, "agent": agent, "item": case.uid}
        for case in taken
        for agent in case.teamwork.team
        if case.uid not in held and agent not in case.teamwork.unheard
    ]
    db.append(holdings, rows)


def _least(*positions: int | None) -> int | None:
    return min(filter(None, positions), default=None)
