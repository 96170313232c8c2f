"""LeadLearn's bank: the graded cases that a team worked on, with their anchors' reflections."""

from sqlalchemy import select

from evomesh.messages.memory import LeadLearnRecords
from evomesh.messages.work import PASSING_REWARD, TaskSpec
from evomesh.records import LeadLearnRecord
from evomesh.structures.registry import all_structures
from evomesh_memory.advisor.retrieval.index import CaseIndex
from evomesh_memory.database.schema import cases, lessons
from evomesh_memory.database.transaction import Reader
from evomesh_memory.ledger.lessons.live import LIVE

_REFLECTIONS = LIVE.with_only_columns(cases.c.uid, lessons.c.text).where(
    lessons.c.kind == "reflection"
)


def similar_records(db: Reader, index: CaseIndex, spec: TaskSpec) -> LeadLearnRecords:
    """Gives the most similar successes, and then the most similar failures."""
    if spec.vector is None:
        return LeadLearnRecords(records=())
    rules, structures = db.settings.leadlearn, all_structures()
    found = [
        (case, cosine)
        for niche in index.of_tenant(spec.tenant, spec.vector)
        for case, cosine in niche.nearest(spec.vector, rules.bank_size)
        if case.counts and case.structure in structures and case.user in (None, spec.user)
    ]
    nearest = [case for case, _ in sorted(found, key=lambda match: match[1], reverse=True)]
    successes = [case for case in nearest if case.reward >= PASSING_REWARD][: rules.k]
    failures = [case for case in nearest if case.reward < PASSING_REWARD][: rules.k]
    uids = [case.uid for case in (*successes, *failures)]
    work = dict(db.among(select(cases.c.uid, cases.c.teamwork), cases.c.uid, uids))
    reflections = dict(db.among(_REFLECTIONS, cases.c.uid, uids))
    records = (
        LeadLearnRecord(
            structure=work[case.uid].structure,
            reward=case.reward,
            tokens=work[case.uid].team_tokens,
            team_profile=work[case.uid].team_profile,
            reflection=reflections.get(case.uid, ""),
        )
        for case in (*successes, *failures)
    )
    return LeadLearnRecords(records=tuple(records))
