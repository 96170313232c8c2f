"""Gathers the cases and lessons that each member of a team may be shown."""

from collections.abc import Collection, Mapping, Sequence
from random import Random

from sqlalchemy import bindparam, select

from evomesh.messages.briefing import Briefing, PromptMemory
from evomesh.messages.memory import RetrievalQuery
from evomesh.messages.plan import AIDS, Plan
from evomesh.messages.work import PASSING_REWARD, TaskSpec
from evomesh.records import Agent, Vector
from evomesh_memory.advisor.retrieval.duplicates import with_duplicates
from evomesh_memory.advisor.retrieval.index import CaseIndex, IndexedCase, NicheIndex
from evomesh_memory.advisor.retrieval.selection import (
    SAME_TASK_COSINE,
    Advice,
    Match,
    covers,
    select_memory,
)
from evomesh_memory.database.schema import cases, lessons
from evomesh_memory.database.transaction import Reader, Row
from evomesh_memory.ledger.lessons.examples import SHOWN_CASES, example_of
from evomesh_memory.ledger.lessons.live import (
    ADVICE,
    advice_for,
    by_closeness,
    held_by,
    holders_of,
    item_id,
    lessons_made_from,
    methods_of,
    playbook_for,
    uid_of,
)
from evomesh_memory.ledger.privacy import Audience

SPARES = 3  # times k are read, since some will not fit the task
CANDIDATES = 8  # times k are read, to cover a task from
_CASES = SHOWN_CASES.where(cases.c.uid.in_(bindparam("uids", expanding=True)))
_UNLABELLED = select(cases.c.teamwork).where(
    cases.c.uid.in_(bindparam("uids", expanding=True)), cases.c.label.is_(None)
)
ANYONE = ""  # an agent who holds no lesson and has answered no case
Nearest = Sequence[tuple[IndexedCase, float]]


def retrieve(
    db: Reader, index: CaseIndex, query: RetrievalQuery, agents: Mapping[str, Agent]
) -> dict[str, PromptMemory]:
    spec, team = query.spec, query.team
    if query.only is not None:
        found = dict.fromkeys(team, _as_shown_before(db, spec, query.only))
    elif spec.vector is None:
        return {}
    elif query.held_out:
        niche = index.of_niche(spec.tenant, spec.niche, spec.vector)
        ids = shown_afresh(db, niche, spec, spec.vector, team[0], query.plan)
        found = dict.fromkeys(team, _as_shown_before(db, spec, ids))
    else:
        niche = index.of_niche(spec.tenant, spec.niche, spec.vector)
        nearest = _nearest_cases(db, niche, spec, spec.vector, team, len(query.tried))
        matches = _matches(db, spec, nearest)
        matches = {one: _untried(matches[one], query.tried) for one in team}
        advice = _advice(db, spec, spec.vector, team)
        plan = query.plan
        differ = db.settings.rules.agents_differ and not plan.controls
        found = {
            one: select_memory(
                spec, matches[one], advice[one], db.settings, plan.aids_at(place), place * differ
            )
            for place, one in enumerate(team)
        }
    return {
        member: _with_persona(found[member], agents.get(member), spec.tenant) for member in team
    }


def brief(db: Reader, index: CaseIndex, spec: TaskSpec, vector: Vector) -> Briefing:
    """Gives what any agent is shown, and names those for whom that is not all."""
    niche = index.of_niche(spec.tenant, spec.niche, vector)
    nearest = _nearest_cases(db, niche, spec, vector, (ANYONE,))
    matches = _matches(db, spec, nearest)[ANYONE]
    written = advice_for(db, spec.tenant, spec.niche, Audience.of(spec, db.settings))
    advice = _advice(db, spec, vector, (ANYONE,))[ANYONE] if written else []
    holders = holders_of(db, [row.uid for row in written if not row.for_all])
    answered = db.column(_UNLABELLED, uids=[case.uid for case, _ in nearest[ANYONE]])
    shown = {bool(a): select_memory(spec, matches, advice, db.settings, a) for a in (AIDS, ())}
    return Briefing(
        by_examples=shown,
        has_more=0 < len(shown[True].cases) < len(matches),
        personal=frozenset().union(*holders.values(), *(one.attempts for one in answered if one)),
        methods=methods_of(db, spec) if matches else {},
    )


def shown_afresh(
    db: Reader, niche: NicheIndex, spec: TaskSpec, vector: Vector, agent: str, plan: Plan
) -> tuple[str, ...]:
    """Names what a stored case would be shown now, without it, its duplicates and their lessons."""
    hidden = with_duplicates(db, niche, spec, vector)
    found = _nearest_cases(db, niche, spec, vector, (agent,), len(hidden))[agent]
    matches = _matches(db, spec, {agent: [one for one in found if one[0].uid not in hidden]})
    advice = _advice(db, spec, vector, (agent,), lessons_made_from(db, hidden))
    return select_memory(spec, matches[agent], advice[agent], db.settings, plan.aids).lessons


def _nearest_cases(
    db: Reader,
    niche: NicheIndex,
    spec: TaskSpec,
    vector: Vector,
    team: Sequence[str],
    more: int = 0,
) -> dict[str, Nearest]:
    """Finds the niche's nearest cases. Under the paper preset, an agent has only those it took."""
    if spec.unchecked:  # they may teach the old rule
        return dict.fromkeys(team, ())
    count = (CANDIDATES if covers(spec, db.settings) else SPARES) * db.settings.memory.k + more
    users = Audience.of(spec, db.settings).users
    if db.settings.memory.retrieval == "random":  # a control for retrieval
        places = niche.places(users=users).tolist()
        drawn = Random(f"{db.settings.seed} {spec.prompt}").sample(places, min(count, len(places)))
        return dict.fromkeys(team, tuple((niche.cases[place], 1.0) for place in drawn))
    if db.settings.rules.shares_cases:
        found = niche.nearest(vector, count, users=users)
        if any(case.job != spec.job for case, _ in found):
            found = list(
                dict([*niche.nearest(vector, count, spec.job, users=users), *found]).items()
            )
        return dict.fromkeys(team, found)

    def own(agent: str) -> Nearest:
        held = held_by(db, agent)
        return niche.nearest(
            vector, count, only=lambda c: c.uid in held or c.structure is None, users=users
        )

    return {member: own(member) for member in team}


def _matches(db: Reader, spec: TaskSpec, nearest: Mapping[str, Nearest]) -> dict[str, list[Match]]:
    uids = list({case.uid for found in nearest.values() for case, _ in found})
    rows = {row.uid: row for row in db.all(_CASES, uids=uids)} if uids else {}
    labelled = {uid: example_of(row) for uid, row in rows.items() if row.label is not None}

    def match(agent: str, case: IndexedCase, cosine: float) -> Match | None:
        if example := labelled.get(case.uid) or example_of(rows[case.uid], agent):
            return Match(_case_id(rows[case.uid]), example, cosine, case.job == spec.job)
        return None

    return {
        agent: [one for case, cosine in found if (one := match(agent, case, cosine))]
        for agent, found in nearest.items()
    }


def _untried(matches: list[Match], tried: Collection[str]) -> list[Match]:
    """Leaves out the cases that have led to a failed check, if there are others."""
    others = [one for one in matches if uid_of(one.id) not in tried]
    repeats = [one for one in matches if one.cosine >= SAME_TASK_COSINE and one not in others]
    return [*repeats, *others] if others else matches


def _advice(
    db: Reader, spec: TaskSpec, vector: Vector, team: Sequence[str], hidden: Collection[str] = ()
) -> dict[str, list[Advice]]:
    """Finds each member's nearest lessons: the niche's and the insights, each on their own."""
    rows = advice_for(db, spec.tenant, spec.niche, Audience.of(spec, db.settings))
    rows = [r for r in rows if r.uid not in hidden]
    rules = db.settings.memory
    if not rows:
        return {member: [] for member in team}
    holders = holders_of(db, [row.uid for row in rows], team)

    def nearest(agent: str, niche: str | None) -> list[Advice]:
        held = [r for r in rows if r.niche == niche and (r.for_all or agent in holders[r.uid])]
        playbook = playbook_for(held, spec)
        held = [r for r in held if r.kind != "playbook"]
        if db.settings.rules.tries_lessons:  # the oldest make room, but for the operator's own
            held = [r for r in held[: -rules.capacity] if r.kind == "added"] + held[
                -rules.capacity :
            ]
        near = [
            row
            for row, cosine in by_closeness(held, vector)
            if cosine >= SAME_TASK_COSINE or not _is_verdict(row)
        ]
        return list(map(_advice_of, (*playbook, *near[: rules.k])))

    return {member: [*nearest(member, spec.niche), *nearest(member, None)] for member in team}


def _as_shown_before(db: Reader, spec: TaskSpec, ids: Sequence[str]) -> PromptMemory:
    """Gives an examinee what a teammate had, as far as it still stands."""
    order = {uid_of(one): place for place, one in enumerate(ids)}
    written = sorted(db.among(ADVICE, lessons.c.uid, order), key=lambda row: order[row.uid])
    graded = sorted(db.all(_CASES, uids=list(order)), key=lambda row: order[row.uid])
    matches = [Match(_case_id(r), case, 1, True) for r in graded if (case := example_of(r))]
    return select_memory(spec, matches, [_advice_of(row) for row in written], db.settings)


def _is_verdict(row: Row) -> bool:
    """Tells whether these are a test's or a judge's words, which hold only for their own task."""
    return not (row.authors or row.for_all)


def _advice_of(row: Row) -> Advice:
    text = row.text.replace("\n", "\n- ") if row.kind == "playbook" else row.text  # as a list
    return Advice(item_id(row.kind, row.uid), text, row.kind == "added")


def _case_id(row: Row) -> str:
    is_correction = row.label is not None and row.scores.reward < PASSING_REWARD
    return item_id("correction" if is_correction else "experience", row.uid)


def _with_persona(memory: PromptMemory, agent: Agent | None, tenant: str) -> PromptMemory:
    if agent is None or not agent.persona or agent.tenant != tenant:
        return memory
    sources = tuple(source.case for source in agent.persona_sources if source.case)
    return memory.replace(persona=agent.persona, sources=sources)
