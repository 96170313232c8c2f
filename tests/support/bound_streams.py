"""Runs the product's rule for `max_error` over a stream of answers."""

import random

from evomesh.config.settings import Settings
from evomesh_memory.advisor.bound.sample import Answer, outcomes_of
from evomesh_memory.advisor.bound.threshold import find_bound
from evomesh_memory.advisor.confidence.audits import UNPROVEN_SHARE

USUAL_SHARE = Settings().review.audit_share
# Whether an answer gets a grade, given that it is right and that it is an audit.
GRADING = {
    "references": lambda right, audit: True,
    "all": lambda right, audit: True,
    "audits": lambda right, audit: audit,
    "audits and complaints": lambda right, audit: audit or not right,
    "complaints": lambda right, audit: not right,
    "praise": lambda right, audit: right,
}


class Stream:
    """Like the pool, it looks again after a trusted answer is found wrong, and now and then."""

    def __init__(self, grading, seed=0, max_error=0.02, every=100):
        self.grading, self.max_error, self.every = grading, max_error, every
        self.dice, self.answers, self.trusted = random.Random(f"audits {seed}"), [], []
        self.look()

    def look(self):
        outcomes, skipped = outcomes_of(self.answers)
        self.bound = find_bound(outcomes, self.max_error).replace(skipped=skipped)
        return self.bound

    def answer(self, confidence, right):
        """Tells whether it gets a grade."""
        threshold, n = self.bound.threshold, len(self.answers) + 1
        audit = self.dice.random() < (UNPROVEN_SHARE if threshold is None else USUAL_SHARE)
        is_graded = GRADING[self.grading](right, audit)
        place = None if self.grading == "references" else n
        self.answers.append(Answer(confidence, right if is_graded else None, place, audit))
        if is_trusted := threshold is not None and (confidence or 0) >= threshold:
            self.trusted.append((n, right))
        if n % self.every == 0 or (is_trusted and is_graded and not right):
            self.look()
        return is_graded

    def run(self, world, count):
        for _ in range(count):
            confidence, errors = world(self.dice)
            self.answer(round(confidence, 3), self.dice.random() >= errors)
        return self

    def wrong(self, after=0):
        return sum(not right for n, right in self.trusted if n > after)

    @property
    def exceeds(self):
        return self.wrong() > self.max_error * len(self.trusted)

    @property
    def trusted_late(self):
        """Gives the share of the last third."""
        third = len(self.answers) // 3
        return sum(n > len(self.answers) - third for n, _ in self.trusted) / third


def world(times=1, least=0):
    """Its answers are wrong so many `times` as often as they say, and never less than `least`."""

    def draw(dice):
        doubt = dice.betavariate(0.35, 3.5)
        return 1 - doubt, max(least, times * doubt)

    return draw
