"""Banking77 with GPT-4's recorded answers, and the figures by which confidence is judged."""

import csv
import json
import random
from functools import cache
from statistics import fmean

from tests.support.datasets import FOLDER
from tests.support.scripts import agreeable

INSTRUCTION = "What is this bank customer's message about?"
STREAM = 3000
# The share of tasks that come with a reference. Under `corrections`, mistakes and audits get one.
GRADING = {"all": 1, "tenth": 0.1, "corrections": 0}


@cache
def choices():
    return json.loads((FOLDER / "banking77_categories.json").read_text())


def lines_of(name):
    with (FOLDER / name).open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def recordings():
    """The test set, as (message, its intent, GPT-4's answer)."""
    records = lines_of("recorded/banking77_gpt.jsonl")
    return [(r["prompt"], r["reference"], r["models"]["gpt-4"]["answer"]) for r in records]


def training_set():
    with (FOLDER / "banking77_train.csv").open(encoding="utf-8", newline="") as file:
        return [(row["text"], row["category"]) for row in csv.DictReader(file)]


def stream(seed, grading):
    """A shuffled stream of recordings, each with whether it brings its reference."""
    dice = random.Random(seed)
    return [(*one, dice.random() < GRADING[grading]) for one in dice.sample(recordings(), STREAM)]


def foreign_messages():
    """Restaurant bookings and trivia questions."""
    bookings = [one["text"] for one in lines_of("restaurant8k_test.jsonl")[:60]]
    return bookings + [one["question"] for one in lines_of("hotpotqa_distractor.jsonl")[:40]]


def recorded_model():
    """A script that replays GPT-4. To any other message it gives the first choice.

    Spot checks ask stored cases, of which there is no recording. On the training set it is
    therefore right at random, as often as GPT-4 is on the test set.
    """
    dice, accuracy = random.Random(0), fmean(said == intent for _, intent, said in recordings())
    answers = {
        message.strip(): intent if dice.random() < accuracy else dice.choice(choices())
        for message, intent in training_set()
    }
    answers |= {message.strip(): answer for message, _, answer in recordings()}

    def reply(request):
        asked = (m["content"].strip() for m in reversed(request.messages) if m["role"] == "user")
        if request.fields == {"answer"} and (answer := answers.get(next(asked))):
            return {"answer": answer}
        return agreeable(request)

    return reply


def judged(outcomes):
    """The figures for (is right, confidence) pairs. Calibration error is taken over ten bins."""
    gaps = [0.0] * 10
    for right, confidence in outcomes:
        gaps[min(9, int(10 * (confidence or 0)))] += (confidence or 0) - right
    trusted = [right for right, confidence in outcomes if (confidence or 0) >= 0.9]
    return {
        "accuracy": fmean(right for right, _ in outcomes),
        "calibration_error": sum(map(abs, gaps)) / len(outcomes),
        "trusted": len(trusted) / len(outcomes),
        "trusted_right": fmean(trusted) if trusted else None,
    }


def rounded(figures):
    return {name: round(v, 4) if isinstance(v, float) else v for name, v in figures.items()}
