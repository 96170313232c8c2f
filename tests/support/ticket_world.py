"""Tickets on twelve topics, and a scripted model that routes one rightly only after an example."""

import json
import random
from itertools import pairwise
from statistics import fmean

from tests.support.scripts import agreeable

DESKS = ["billing", "shipping", "login", "returns"]
WORDS = "invoice parcel password refund coupon courier captcha warranty tax customs lockout repair"
TOPICS = {topic: DESKS[place % 4] for place, topic in enumerate(WORDS.split())}


def tickets(count, name="t", seed=0):
    """Each with the desk that it belongs to."""
    dice = random.Random(seed)
    topics = [topic for _ in range(count) for topic in dice.sample(list(TOPICS), len(TOPICS))]
    return [
        ({"id": f"{name}{n}", "prompt": f"{topic} {topic} {topic} {name}{n}"}, TOPICS[topic])
        for n, topic in enumerate(topics[:count])
    ]


def follow_examples(request):
    """The answer of the nearest example on the same topic; with none, a habit of its model's."""
    if request.fields != {"answer"}:
        return agreeable(request)
    topic = request.last_user.split()[0]
    for asked, answered in reversed(list(pairwise(request.messages))):
        if answered["role"] == "assistant" and asked["content"].startswith(f"{topic} "):
            return json.loads(answered["content"])
    return {"answer": "shipping" if request.model == "dissenter" else "billing"}


def route(pool, some, **fields):
    """The results of these tickets, sent together."""
    ids = [pool.submit(**ticket, choices=DESKS, **fields) for ticket, _ in some]
    return [pool.result(one) for one in ids]


def accuracy(results, some):
    return fmean(r["answer"] == desk for r, (_, desk) in zip(results, some, strict=True))


def correct_mistakes(pool, results, some):
    for result, (_, desk) in zip(results, some, strict=True):
        if result["answer"] != desk:
            pool.post(f"/v1/tasks/{result['id']}/feedback", {"reference": desk})


def run_with_late_corrections(pool, count, lag, step, **fields):
    """The accuracy of each step of the stream. Only mistakes get feedback, `lag` tasks later."""
    stream, results = tickets(count, "late"), []
    for start in range(0, count, step):
        if start >= lag:
            due = slice(start - lag, start - lag + step)
            correct_mistakes(pool, results[due], stream[due])
            pool.settle()  # or timing would decide which of this step's tasks they reach
        results += route(pool, stream[start : start + step], **fields)
        pool.settle()
    steps = [slice(start, start + step) for start in range(0, count, step)]
    return [accuracy(results[one], stream[one]) for one in steps]
