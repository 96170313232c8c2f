"""A scripted model that sends every parcel by bike, unless a lesson tells it otherwise.

Fragile parcels must go by van. The model ignores examples, so only a lesson can teach it that.
"""

import itertools
import random

from tests.support.scripts import filled

LESSONS = {
    "useful": "Fragile parcels go by van.",
    "useless": "Read each order with care.",
    "harmful": "Always send the van.",  # it fixes every failure, and breaks every success
}
JOB = {"choices": ["bike", "van"], "niche": "parcels"}
SETTINGS = """
agents = 3
recall = false
lifecycle.every = 0
meta = {evaluate = false, every = 0, hang_seconds = 600}
"""


def parcel(number, fragile, **fields):
    prompt = f"Parcel {number} is {'fragile' if fragile else 'sturdy'}"
    return (
        {"id": f"p{number}", "prompt": prompt, "reference": JOB["choices"][fragile]} | JOB | fields
    )


def parcels(count, seed=0, fragile=0.4):
    dice = random.Random(seed)
    return [parcel(number, dice.random() < fragile) for number in range(count)]


class Courier:
    """Dreams lessons of one kind. With `noise`, that share of its answers is the other choice."""

    def __init__(self, kind, noise=0, seed=0):
        self.kind, self._noise, self._dice = kind, noise, random.Random(seed)
        self._dreams = itertools.count(1)

    def __call__(self, request):
        if "lesson" in request.fields:
            return filled(request.schema, f"{LESSONS[self.kind]} (Rule {next(self._dreams)})")
        if request.fields != {"answer"}:
            return filled(request.schema, "Noted.") if request.fields else "Noted."
        knows = LESSONS["useful"] in request.text and "fragile" in request.last_user
        by_van = knows or LESSONS["harmful"] in request.text
        return {"answer": JOB["choices"][by_van != (self._dice.random() < self._noise)]}


def dreamt(pool, **filters):
    """The lessons that have had a trial, whatever its verdict."""
    return [one for one in pool.get("/v1/lessons", rejected=True, **filters) if one["trial"]]
