"""Where the default departs from the papers. Code asks for a rule, and never for a preset."""

from dataclasses import dataclass, fields
from typing import Literal

Preset = Literal["default", "paper"]


@dataclass(frozen=True)
class Rules:
    """Each is a departure, so the paper preset has them all false."""

    own_credit: bool = True  # a member is scored on its own answer, and not the team's
    long_average: bool = True  # competence's step shrinks, and like agents share evidence
    sees_references: bool = True  # learning reads corrections and comments, not only rewards
    samples_fairly: bool = True  # answers are audited, and feedback counts if it is a fair sample
    asks_until_sure: bool = True  # a job's record says who is asked; a team is not the rule
    agents_differ: bool = True  # they have methods, and a team's members see different cases
    shares_cases: bool = True  # cases belong to the niche, and not to the agents that took them
    fits_learners: bool = True  # memory may answer, and holds members to learned checks
    tries_lessons: bool = True  # one call dreams a lesson, which must prove itself
    teaches_the_wrong: bool = True  # lessons go to who failed, and not only below the median
    rations_learning: bool = True  # dreams and reflections get a share of the tokens
    needs_significance: bool = True  # the roster changes only for what chance does not explain
    contains_faults: bool = True  # wrong answers are watched for, allowing for luck, and marked


PRESETS: dict[Preset, Rules] = {
    "default": Rules(),
    "paper": Rules(*(False for _ in fields(Rules))),
}
