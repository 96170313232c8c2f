"""A scripted model that is right only when its prompt holds the needed rule.

Each rule turns a number into another, so a remembered answer is of no use: only a lesson that
states the rule is. The model can state it once it has seen a right answer.
"""

import random
import re

from tests.support.scripts import filled

FACTORS = {
    "harbour": 3,
    "orchard": 4,
    "library": 5,
    "volcano": 6,
    "theatre": 7,
    "glacier": 8,
    "bakery": 9,
    "airport": 11,
}
TASK = re.compile(r"the (\w+) toll for (\d+) units")


def rule_tasks(count, seed=0):
    dice, tasks = random.Random(seed), []
    numbers = dice.sample(range(100, 1000), count)
    while len(tasks) < count:
        for rule in dice.sample(list(FACTORS), len(FACTORS))[: count - len(tasks)]:
            units = numbers[len(tasks)]
            prompt = f"What is the {rule} toll for {units} units?"
            tasks.append({"prompt": prompt, "reference": units * FACTORS[rule]})
    return tasks


def rule_of(task):
    return TASK.search(task["prompt"])[1]


def follow_rules(request):
    task = TASK.search(request.last_user)
    if request.fields:
        shown = re.search(r"(?:The right answer|Right): (\d+)", request.last_user)
        insight = shown and f"The {task[1]} toll is {int(shown[1]) // int(task[2])} a unit."
        return filled(request.schema, insight or "No idea.")
    known = re.search(rf"The {task[1]} toll is (\d+) a unit", request.text)
    return f"Answer: {int(known[1]) * int(task[2]) if known else 0}"
