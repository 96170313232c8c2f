"""Agents on one model share evidence, since each alone has too little to tell models apart."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from evomesh.config.method import TeamSettings
from evomesh.records import Agent
from evomesh_teams.formation import Applicant

PRIOR_TASKS = 2


def share_evidence(
    candidates: Sequence[Applicant], roster: Mapping[str, Agent], rules: TeamSettings
) -> list[Applicant]:
    """Draws each competence toward its model's mean, which counts as `kin_tasks` of its own."""
    kin: dict[str, list[Applicant]] = defaultdict(list)
    for candidate in candidates:
        kin[roster[candidate.id].model].append(candidate)
    if len(kin) < 2 or not rules.kin_tasks:
        return list(candidates)
    means = {
        model: (sum(c.tasks * c.competence for c in group) + PRIOR_TASKS * rules.prior)
        / (sum(c.tasks for c in group) + PRIOR_TASKS)
        for model, group in kin.items()
    }

    def drawn(one: Applicant) -> float:
        earned = one.tasks * one.competence + rules.kin_tasks * means[roster[one.id].model]
        return earned / (one.tasks + rules.kin_tasks)

    return [replace(candidate, competence=drawn(candidate)) for candidate in candidates]
