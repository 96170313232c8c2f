"""Three jobs whose subjects shift, and scripted models that can turn wrong at them.

It proves mechanics, and says nothing of any model's quality.
"""

import json
from collections import Counter
from itertools import count
from random import Random

from tests.support.scripts import agreeable

JOBS = ("free", "json", "choices")
SCHEMA = {
    "type": "object",
    "properties": {"amount": {"type": "integer"}},
    "required": ["amount"],
    "additionalProperties": False,
}
# For each subject in turn, how often the leading model is right, and how often the other is.
SUBJECTS = ((0.9, 0.7), (0.5, 0.8), (0.95, 0.4), (0.3, 0.3), (0.7, 0.9))
LETTERS = str.maketrans("0123456789", "abcdefghij")  # memory stands down for an unknown amount
CLEAR_SHARE = 0.6  # of the tickets. The others name two topics, so memory is unsure of them.


class WatchWorld:
    def __init__(self, seed=0, choices=12, accuracies=SUBJECTS):
        self.wrong = set()  # the models that guess blindly
        self.asked_again, self._accuracies = 0, accuracies
        self._seed, self._dice, self._numbers = seed, Random(seed), count(100)
        self._desks = [f"desk{n}" for n in range(choices)]
        self._truths, self._stored, self._asked = {}, set(), Counter()

    def tasks(self, job, many, subject=0, graded=False):
        return [self._task(job, subject, graded) for _ in range(many)]

    def store(self, tasks):
        """Notes that these are over, so that any later call on one is the watch's."""
        self._stored |= {task["prompt"] for task in tasks}

    def is_right(self, task, result):
        right = self._truths[task["prompt"]][1]
        return result["answer"] is not None and _value(result["answer"]) == right

    def __call__(self, request):
        if "operations" in request.fields:
            return {"operations": []}
        prompt = next((p for p in request.last_user.splitlines() if p in self._truths), None)
        if prompt is None or request.fields - {"answer"}:
            return agreeable(request)
        job, right, subject = self._truths[prompt]
        self.asked_again += prompt in self._stored
        self._asked[request.model, prompt] += 1
        dice = Random(f"{self._seed} {request.model} {prompt} {self._asked[request.model, prompt]}")
        if request.model in self.wrong:
            answer = dice.choice(self._desks) if job == "choices" else -dice.randint(1, 99)
        elif dice.random() < self._accuracies[subject][request.model != "leading"]:
            answer = right
        elif job == "choices":
            answer = dice.choice([desk for desk in self._desks if desk != right])
        else:
            answer = right + dice.randint(1, 9)
        if job == "free":
            return f"Answer: {answer}"
        return {"answer": {"amount": answer} if job == "json" else answer}

    def _task(self, job, subject, graded):
        right = number = next(self._numbers)
        if job == "choices":
            own, other = self._dice.sample(range(len(self._desks)), 2)
            topics = sorted((own, own if self._dice.random() < CLEAR_SHARE else other))
            words = " ".join(f"topic{subject}x{topic}" for topic in 2 * topics)
            prompt = f"{words} case{number}".translate(LETTERS)
            task, right = {"prompt": prompt, "choices": self._desks}, self._desks[own]
        elif job == "json":
            right = 2 * number  # not in the text, or memory would read it there
            task = {"prompt": f"Two bills of subject{subject} over {number}", "schema": SCHEMA}
        else:
            task = {"prompt": f"In subject{subject}, what is {number} + 0?", "grader": "math"}
        self._truths[task["prompt"]] = (job, right, subject)
        reference = json.dumps({"amount": right}) if job == "json" else right
        return task | {"niche": job} | ({"reference": reference} if graded else {})


def _value(answer):
    if answer.startswith("{"):
        return json.loads(answer)["amount"]
    return int(answer) if answer.lstrip("-").isdigit() else answer
