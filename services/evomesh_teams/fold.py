"""Folds a niche's history into its record. It is the only way in which those numbers change."""

from collections.abc import Iterable
from itertools import combinations

from evomesh.config.settings import Settings
from evomesh.messages.learning import Entry, OpeningBalance, Outcome, Reorganisation
from evomesh.records import Competence, NicheRecord, Synergy, pair_name
from evomesh_teams.competence import credit, update_competence, update_synergy
from evomesh_teams.inheritance import reorganise
from evomesh_teams.policy.evidence import count_in_job, count_leads


def fold(record: NicheRecord, entries: Iterable[Entry], settings: Settings) -> NicheRecord:
    for entry in entries:
        match entry.event:
            case Outcome() as outcome:
                record = count_outcome(record, outcome, settings)
            case Reorganisation() as change:
                record = reorganise(record, change)
            case OpeningBalance() as balance:
                record = balance.record.replace(niche=record.niche)
        record = record.replace(position=entry.position)
    return record


def count_outcome(record: NicheRecord, outcome: Outcome, settings: Settings) -> NicheRecord:
    rules, preset = settings.teams, settings.rules

    def is_current(agent: str) -> bool:
        return outcome.submitted >= record.remodelled.get(agent, 0)

    rewards = credit(outcome, preset)
    untried, unpaired = Competence(value=rules.prior), Synergy(value=rules.prior)
    competence = {
        agent: update_competence(record.competence.get(agent, untried), reward, rules, preset)
        for agent, reward in rewards.items()
        if is_current(agent)
    }
    synergy = {
        pair: update_synergy(record.synergy.get(pair, unpaired), outcome.reward, rules)
        for pair in (pair_name(*two) for two in combinations(rewards, 2))
    }
    recent = {
        one.agent: (*record.recent.get(one.agent, ()), one.reward)[-settings.lifecycle.window :]
        for one in outcome.members
        if is_current(one.agent) and one.agent in outcome.plan.without_controls(outcome.team)
    }
    return record.replace(
        graded=record.graded + 1,
        competence=record.competence | competence,
        synergy=record.synergy | synergy,
        recent=record.recent | recent,
        leads=record.leads | count_leads(record.leads, {a: rewards[a] for a in competence}),
        jobs=count_in_job(record.jobs, outcome) if preset.asks_until_sure else record.jobs,
    )
