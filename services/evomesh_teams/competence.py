"""What a reward changes: each member's competence, and each pair's synergy."""

from evomesh.config.method import TeamSettings
from evomesh.config.settings import Preset
from evomesh.messages.learning import Graded
from evomesh.records import Competence, Synergy


def credit(graded: Graded, preset: Preset) -> dict[str, float]:
    """Each member's reward. By default its own answer counts, and an outage counts for nothing."""
    if preset == "paper":
        return dict.fromkeys(graded.answered.team, graded.reward)
    # A critic or the solver of a part would otherwise ride on its anchor's answer.
    answerers = {graded.answered.team[0], *graded.own_rewards}
    return {member: reward for member, reward in graded.rewards.items() if member in answerers}


def update_competence(
    old: Competence, reward: float, settings: TeamSettings, preset: Preset
) -> Competence:
    surprise = reward - old.value
    if preset == "paper":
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


def amend_competence(
    old: Competence, change: float, settings: TeamSettings, preset: Preset
) -> Competence:
    """For a task whose reward has changed since it was counted."""
    step = _step(0 if preset == "paper" else max(0, old.evidence - 1), settings)
    return old.replace(value=min(1, max(0, old.value + step * change)))


def withdraw_competence(
    old: Competence, reward: float, settings: TeamSettings, preset: Preset
) -> Competence:
    """For a task that was counted, and whose new grade says nothing of this agent."""
    amended = amend_competence(old, old.value - reward, settings, preset)
    return amended.replace(tasks=max(0, old.tasks - 1), evidence=max(0, old.evidence - 1))


def amend_synergy(old: Synergy, change: float, settings: TeamSettings) -> Synergy:
    return old.replace(value=min(1, max(0, old.value + settings.beta * change)))


def update_synergy(old: Synergy, reward: float, settings: TeamSettings) -> Synergy:
    return Synergy(value=old.value + settings.beta * (reward - old.value), tasks=old.tasks + 1)


def read_synergy(synergy: Synergy | None, settings: TeamSettings) -> float:
    return synergy.value if synergy and synergy.tasks >= settings.synergy_after else 0


def _step(evidence: int, settings: TeamSettings) -> float:
    return max(settings.alpha_floor, 1 / (1 / settings.alpha + evidence))
