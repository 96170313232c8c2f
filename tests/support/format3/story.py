"""The jobs, the models and the settings of the pool that release 0.3 left in homes.tar.xz."""

import re
from itertools import product
from pathlib import Path

from evomesh.storage.tables import NICHE_RECORDS
from tests.support.scripts import agreeable, models_toml

ARCHIVE = Path(__file__).with_name("homes.tar.xz")
# Nothing expires for a century and no snapshot falls due, so the homes open the same on any day.
SETTINGS = """
lifecycle.every = 0
meta = {evaluate = false, every = 0}
retention = {result_days = 36_500, trace_days = 36_500}
snapshots.every_hours = 0
"""
TOPICS = {"billing": "was charged twice", "shipping": "is late", "faults": "came broken"}
THINGS = ("lamp", "mug", "desk", "chair", "vase", "phone", "kettle", "clock", "rug", "pen")
TICKETS = [
    {
        "prompt": f"{whose} {thing} {TOPICS[label]}",
        "instruction": "Route this message.",
        "choices": list(TOPICS),
        "niche": "support",
        "reference": label,
    }
    for whose, thing, label in product(("My", "Our", "The", "Her"), THINGS, TOPICS)
]
FIELDS = {"code": {"type": "string"}, "item": {"type": "string"}}
ORDERS = [
    {
        "prompt": f"{verb} order AB-{1000 + 37 * n} with a {thing} please",
        "schema": {"type": "object", "properties": FIELDS, "required": list(FIELDS)},
        "niche": "orders",
        "reference": {"code": f"AB-{1000 + 37 * n}", "item": thing},
    }
    for n, (verb, thing) in enumerate(product(("Send", "Ship", "Post", "Bring", "Rush"), THINGS))
]


def unanswered(task):
    return {name: value for name, value in task.items() if name != "reference"}


def a_sum(number):
    return {"prompt": f"What is {number} + 7?", "niche": "sums", "reference": number + 7}


PROBES = [unanswered(one) for one in (*TICKETS[-3:], *ORDERS[-2:])]


def settings_for(model):
    embedding = f'embedding = {{model = "words", base_url = "{model.url}"}}\n'
    return SETTINGS + embedding + models_toml(model.url, poor=3, good=3)


def reply(request):
    """The poor model gets every other sum wrong."""
    if found := re.findall(r"What is (\d+) \+ 7", request.last_user):
        number = int(found[-1])
        return agreeable(request, str(number + 7 + (request.model == "poor" and number % 2)))
    if "billing" in str(request.schema):
        return {"answer": "shipping" if request.last_user.endswith("late") else "billing"}
    return agreeable(request)


def learned(pool):
    """Gives what a home, a backup and an export all hold."""
    pool.settle()
    with pool.store("teams") as store:
        records = NICHE_RECORDS.rows(store.hgetall(NICHE_RECORDS.key))
    cases = pool.get("/v1/cases", limit=1000)["cases"]
    return {
        "cases": {one["id"]: [one["task"]["prompt"], one["label"], one["job"]] for one in cases},
        "agents": {name: [a["tasks"], a["competence"]] for name, a in pool.agents().items()},
        "lessons": sorted(one["text"] for one in pool.get("/v1/lessons")),
        "policies": {
            f"{key} {name}": job.model_dump(mode="json", include={"graded", "reward", "patterns"})
            for key, record in records.items()
            for name, job in record.jobs.items()
            if key.startswith("default:")
        },
    }
