"""When a team dreams."""

from evomesh.config.method import CoDreamSettings
from evomesh.messages.agent import Note
from evomesh.messages.learning import Graded
from evomesh.structures.tally import vote_groups


async def is_worth_a_dream(graded: Graded, rules: CoDreamSettings) -> bool:
    return graded.reward < rules.reward_below or await disagreed_severely(graded)


async def disagreed_severely(graded: Graded) -> bool:
    """Tells whether no answer had a majority, and they were not all right, as programs may be."""
    answered = graded.answered
    notes = [Note(answer=attempt.answer) for attempt in answered.attempts.values()]
    groups = await vote_groups(notes, answered.spec.form)
    split = len(groups) > 1 and 2 * len(groups[0]) <= len(notes)
    return split and len(set(graded.own_rewards.values())) > 1
