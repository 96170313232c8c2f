"""Fits an export to the tenant that imports it, and to agents that it did not come with."""

from collections.abc import Iterable, Mapping

from evomesh.exports import Export, ExportedCase
from evomesh.records import DEFAULT_TENANT, Agent, NicheRecord
from evomesh.storage.tenant_roster import roster_for
from evomesh.text import sha256_hex
from evomesh_memory.ledger.lessons.live import item_id, uid_of


def for_tenant(export: Export, tenant: str) -> Export:
    """Gives another tenant's cases and lessons new uids, so that several can import one file."""

    def moved(uid: str) -> str:
        return uid if export.tenant == tenant else sha256_hex(f"{tenant} {uid}")[:16]

    def moved_case(case: ExportedCase) -> ExportedCase:
        if work := case.teamwork:
            used = {
                member: tuple(item_id(one, moved(uid_of(one))) for one in ids if one)
                for member, ids in work.lessons_used.items()
            }
            work = work.replace(lessons_used=used)
        spec = case.spec.replace(tenant=tenant, case=moved(case.spec.case))
        return case.replace(spec=spec, teamwork=work, shown=tuple(map(moved, case.shown)))

    def moved_agent(agent: Agent) -> Agent:
        sources = (one.replace(case=one.case and moved(one.case)) for one in agent.persona_sources)
        return agent.replace(persona_sources=tuple(sources))

    roster = roster_for(export.roster, DEFAULT_TENANT)  # an export's roster is in those terms
    return export.replace(
        tenant=tenant,
        roster=roster.replace(agents={n: moved_agent(one) for n, one in roster.agents.items()}),
        cases=tuple(map(moved_case, export.cases)),
        lessons=tuple(
            one.replace(
                uid=moved(one.uid),
                case=one.case and moved(one.case),
                other_cases=tuple(map(moved, one.other_cases)),
            )
            for one in export.lessons
        ),
    )


def for_agents(export: Export, agents: Mapping[str, Agent]) -> Export:
    """Keeps the numbers of agents that are here with the same model. No lesson is lost."""
    theirs = export.roster.agents
    same = {name for name in theirs.keys() & agents if theirs[name].model == agents[name].model}

    def holders(names: Iterable[str]) -> tuple[str, ...]:
        return tuple(name for name in names if name in agents) or tuple(agents)

    def kept(record: NicheRecord) -> NicheRecord:
        return record.replace(
            competence={name: one for name, one in record.competence.items() if name in same},
            recent={name: one for name, one in record.recent.items() if name in same},
            leads={name: one for name, one in record.leads.items() if name in same},
            synergy={p: one for p, one in record.synergy.items() if same.issuperset(p.split(":"))},
        )

    return export.replace(
        records={niche: kept(record) for niche, record in export.records.items()},
        cases=tuple(c.replace(holders=c.holders and holders(c.holders)) for c in export.cases),
        lessons=tuple(o.replace(holders=o.holders and holders(o.holders)) for o in export.lessons),
    )


def uids_in(export: Export) -> set[str]:
    """Gives the uids of all that an export holds, or says was in a prompt."""
    used = (c.teamwork.lessons_used.values() for c in export.cases if c.teamwork)
    return {
        *(one.uid for one in export.lessons),
        *(uid for case in export.cases for uid in (case.spec.case, *case.shown)),
        *(uid_of(one) for by_member in used for ids in by_member for one in ids),
    }
