"""What a change of the roster does to one niche's record."""

from evomesh.messages.learning import Reorganisation
from evomesh.records import Competence, NicheRecord


def reorganise(record: NicheRecord, change: Reorganisation) -> NicheRecord:
    operation = change.operation
    agent, other = operation.agent, operation.other or ""
    own, inherited = record.competence.get(agent), record.competence.get(other)
    match operation.operator:
        case "specialize" if own and not change.foreign:  # a new persona reopens the estimate
            return _with(record, agent, Competence(value=own.value, tasks=own.tasks))
        case "remodel":  # the old model's record is only a first guess at the new
            record = _without_recent(record, agent)
            record = record.replace(remodelled=record.remodelled | {agent: change.time})
            return _with(record, agent, Competence(value=own.value)) if own else record
        case (
            "fork" | "merge"
        ):  # an heir starts from the other's estimate, but took none of its tasks
            if inherited and not own:
                record = _with(record, agent, Competence(value=inherited.value))
            if operation.operator == "merge":
                return _after_departure(record, other)
            # The parent must earn its next fork.
            return _without_recent(record, other) if operation.niche == record.niche else record
        case "prune" | "dismiss" | "retire":
            return _after_departure(record, agent)
    return record


def _with(record: NicheRecord, agent: str, competence: Competence) -> NicheRecord:
    return record.replace(competence=record.competence | {agent: competence})


def _without_recent(record: NicheRecord, agent: str) -> NicheRecord:
    return record.replace(
        recent={one: rewards for one, rewards in record.recent.items() if one != agent},
        leads={one: lead for one, lead in record.leads.items() if one != agent},
    )


def _after_departure(record: NicheRecord, agent: str) -> NicheRecord:
    """Drops an agent that has left. Its competence stays, for those who look at its lineage."""
    synergy = {pair: one for pair, one in record.synergy.items() if agent not in pair.split(":")}
    return _without_recent(record, agent).replace(synergy=synergy)
