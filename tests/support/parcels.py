"""Made-up notes about parcels, whose fields quote the text."""

import json
from random import Random

_TEXT = {"type": ["string", "null"]}
SCHEMA = {
    "type": "object",
    "properties": {"order": _TEXT, "town": _TEXT},
    "required": ["order", "town"],
    "additionalProperties": False,
}
PARCELS = {"schema": SCHEMA, "niche": "parcels"}
WORDINGS = (
    "Please send order {order} to {town} this week.",
    "Where is my order {order}? It should go to {town} soon.",
    "Order {order} came broken.",
    "I have moved to {town} and need my parcel.",
)


def parcel(number):
    dice = Random(number)
    town = "".join(dice.choice(("bra", "den", "mor", "wick", "ley", "ton")) for _ in range(3))
    values = {"order": f"AB-{dice.randrange(1000, 10000)}", "town": town.title()}
    wording = WORDINGS[number % len(WORDINGS)]
    reference = {
        name: value if f"{{{name}}}" in wording else None for name, value in values.items()
    }
    return {"prompt": wording.format(**values), "reference": reference, **PARCELS}


def answer_of(result):
    return json.loads(result["answer"])
