"""What a reward changes: each member's competence, and each pair's synergy."""

from evomesh.config.method import TeamSettings
from evomesh.config.presets import Rules
from evomesh.messages.learning import Outcome
from evomesh.records import Competence, Synergy


def credit(outcome: Outcome, rules: Rules) -> dict[str, float]:
    """Gives each member's reward. By default its own answer counts, and an outage for nothing."""
    if not rules.own_credit:
        return dict.fromkeys(outcome.team, outcome.reward)
    # A critic or the solver of a part would otherwise ride on its anchor's answer.
    team = outcome.plan.without_controls(outcome.team)
    members = [member for member in outcome.members if member.agent in team]
    return {m.agent: m.reward for m in members if m.answered or m.agent == team[0]}


def update_competence(
    old: Competence, reward: float, settings: TeamSettings, rules: Rules
) -> Competence:
    surprise = reward - old.value
    if not rules.long_average:
        return Competence(value=old.value + settings.alpha * surprise, tasks=old.tasks + 1)
    # A two-sided CUSUM test: a run of surprises on one side means that the agent has changed.
    rise = max(0, old.rise + surprise - settings.drift_slack)
    fall = max(0, old.fall - surprise - settings.drift_slack)
    evidence = old.evidence
    if max(rise, fall) > settings.drift_limit:
        evidence, rise, fall = 0, 0, 0
    return Competence(
        value=old.value + _step(evidence, settings) * surprise,
        tasks=old.tasks + 1,
        evidence=evidence + 1,
        rise=rise,
        fall=fall,
    )


def update_synergy(old: Synergy, reward: float, settings: TeamSettings) -> Synergy:
    return Synergy(value=old.value + settings.beta * (reward - old.value), tasks=old.tasks + 1)


def read_synergy(synergy: Synergy | None, settings: TeamSettings) -> float:
    return synergy.value if synergy and synergy.tasks >= settings.synergy_after else 0


def _step(evidence: int, settings: TeamSettings) -> float:
    return max(settings.alpha_floor, 1 / (1 / settings.alpha + evidence))
