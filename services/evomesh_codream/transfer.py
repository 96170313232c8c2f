"""One-way transfer: what a task has to teach, and to whom."""

from collections.abc import Mapping
from statistics import median

from evomesh.api.lessons import LessonKind
from evomesh.lessons import case_of, make_lesson, source_of
from evomesh.messages.agent import DreamResult
from evomesh.messages.learning import Graded
from evomesh.messages.work import PASSING_REWARD, Team
from evomesh.records import Competence, Lesson
from evomesh.text import TEXT_CHARACTERS, clipped

PROVEN_TASKS = 10  # with fewer, an agent above the median may only have been lucky


def recipients(
    graded: Graded, competence: Mapping[str, Competence], *, paper: bool, to_everyone: bool = False
) -> Team:
    """`competence` holds every agent that may learn. `to_everyone` is for a baseline."""
    if to_everyone or not competence:
        return tuple(competence)
    middle = median(known.value for known in competence.values())

    def needs_it(agent: str, known: Competence) -> bool:
        reward = graded.rewards.get(agent)
        if reward is not None and reward >= PASSING_REWARD:
            return False
        if paper:
            return known.value < middle
        return known.value <= middle or known.tasks < PROVEN_TASKS or reward is not None

    return tuple(agent for agent, known in competence.items() if needs_it(agent, known))


def correction(graded: Graded) -> tuple[Lesson, ...]:
    """The corrected case, which is passed on whether or not there is a dream."""
    answered = graded.answered
    source = source_of(answered.spec, answered.team)
    text = clipped(graded.critique, TEXT_CHARACTERS)
    if graded.correction is not None:
        case = case_of(graded, graded.correction)
    elif text and answered.answer is not None:
        case = case_of(graded, answered.answer, right=graded.reward >= PASSING_REWARD)
    else:
        return ()
    kind: LessonKind = "principle" if text else "correction"
    return (make_lesson(kind, answered.spec.niche, source, text, case),)


def crystallized(graded: Graded, result: DreamResult | None) -> tuple[Lesson, ...]:
    """A lesson keeps the corrected case that it came from."""
    if result is None:
        return ()
    spec = graded.answered.spec
    authors = tuple(member for member in graded.answered.team if member in result.authors)
    source = source_of(spec, authors, dreamt=True)
    text = clipped(result.lesson, TEXT_CHARACTERS)
    if result.everywhere:
        return (make_lesson("insight", None, source, text),)
    case = None if graded.correction is None else case_of(graded, graded.correction)
    return (make_lesson("principle", spec.niche, source, text, case),)
