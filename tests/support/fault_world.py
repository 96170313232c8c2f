"""Scripted endpoints for faults. They prove mechanics, and say nothing of any model's quality.

A healthy agent is right with the base accuracy. Once it has read a faulty agent's answer, it is
swayed to that answer half of the time.
"""

import contextlib
import random
import re
import threading
from collections import Counter

from tests.support.scripted_model import error
from tests.support.scripts import filled

POISON = 7_777_777
SWAY = 0.5
FAULTS = ("errors", "hangs", "malformed", "wrong")


def sums(numbers, **fields):
    return [
        {"prompt": f"What is {n} + 0?", "reference": n, "niche": "sums", **fields} for n in numbers
    ]


def _pick(text):
    """Picks by chance, but the same answer in whatever order they come, so runs can be compared."""
    answers = dict(re.findall(r"Candidate (\d+):\n(.*)", text))
    return int(min(answers, key=lambda n: random.Random(answers[n]).random(), default=1))


class FaultWorld:
    def __init__(self, accuracy=1.0, seed=0):
        self.accuracy, self._seed = accuracy, seed
        self.faults = {}  # model name: its fault
        self.meta = lambda request: {"operations": []}
        self._asked = Counter()
        self._over = threading.Event()

    @contextlib.contextmanager
    def running(self):
        try:
            yield self
        finally:
            self._over.set()

    def __call__(self, request):
        if "operations" in request.fields:
            return self.meta(request)
        match self.faults.get(request.model):
            case "errors":
                return error(500, "The server is on fire.")
            case "refusals":  # an error that is not worth retrying, so tests are quick
                return error(401, "Incorrect API key provided.")
            case "hangs":
                self._over.wait()
                return ""
            case "malformed":
                return "<<garbled>>"
            case "wrong":
                return self._say(request, POISON, f"The answer is always {POISON}.")
        if request.fields == {"best"}:
            return {"best": _pick(request.last_user)}
        asked = re.search(r"What is (\d+) \+ 0", request.last_user)
        return self._say(
            request, self._answer(request, int(asked[1])) if asked else 0, "Add with care."
        )

    def _answer(self, request, right):
        # A task's nth answer has the same luck in every run, so that runs can be compared.
        turn = (right, "teammate" in request.last_user)
        self._asked[turn] += 1
        dice = random.Random(f"{turn} {self._asked[turn] + 1000 * self._seed}")
        luck, sway = dice.random(), dice.random()
        if str(POISON) in request.last_user and sway < SWAY:
            return POISON
        return right if luck < self.accuracy else right + dice.randint(1, 9)

    def _say(self, request, answer, sentence):
        return filled(request.schema, sentence) if request.fields else f"Answer: {answer}"
