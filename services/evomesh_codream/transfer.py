"""One-way transfer: what a task has to teach, and to whom."""

from collections.abc import Mapping
from statistics import median

from evomesh.config.presets import Rules
from evomesh.messages.agent import DreamResult
from evomesh.messages.learning import Graded, Teaching
from evomesh.messages.work import PASSING_REWARD, Team
from evomesh.records import Competence
from evomesh.text import TEXT_CHARACTERS, clipped

PROVEN_TASKS = 10  # with fewer, an agent above the median may only have been lucky


def recipients(
    graded: Graded, competence: Mapping[str, Competence], rules: Rules, *, to_everyone: bool = False
) -> Team:
    """Picks who gets a lesson, of the agents in `competence`. `to_everyone` is for a baseline."""
    if to_everyone or not competence:
        return tuple(competence)
    middle = median(known.value for known in competence.values())

    def needs_it(agent: str, known: Competence) -> bool:
        reward = graded.rewards.get(agent)
        if reward is not None and reward >= PASSING_REWARD:
            return False
        if not rules.teaches_the_wrong:
            return known.value < middle
        return known.value <= middle or known.tasks < PROVEN_TASKS or reward is not None

    return tuple(agent for agent, known in competence.items() if needs_it(agent, known))


def spreads(lesson: Teaching | None) -> bool:
    """Tells whether a dream left a lesson for agents. The paper preset holds no trials."""
    return lesson is not None and (lesson.trial is None or lesson.trial.passed)


def critique(graded: Graded) -> Teaching | None:
    """Passes on a failing test or a judge's reason. A user's comment is for every agent."""
    if not graded.critique:
        return None
    text, receivers = clipped(graded.critique, TEXT_CHARACTERS), None if graded.commented else ()
    return Teaching(grade=graded.grade, kind="principle", text=text, recipients=receivers)


def crystallized(graded: Graded, result: DreamResult | None) -> Teaching | None:
    if result is None:
        return None
    return Teaching(
        grade=graded.grade,
        kind="insight" if result.everywhere else "principle",
        text=clipped(result.lesson, TEXT_CHARACTERS),
        authors=tuple(member for member in graded.answered.team if member in result.authors),
    )
