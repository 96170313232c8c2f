"""The tasks, the model and the settings of the pool that release 0.1 left in homes.tar.xz."""

import json
import re
import shutil
import tarfile
from pathlib import Path

from tests.support.scripted_model import error
from tests.support.scripts import agreeable, filled

ARCHIVE = Path(__file__).with_name("homes.tar.xz")
# The caps are low, so that they drop cases. Nothing expires for a century and no snapshot falls
# due, so the homes open the same on any day.
SETTINGS = """
memory.capacity = 4
leadlearn.bank_size = 8
lifecycle = {floor = 4, least_tasks = 2}
meta = {evaluate = false, every = 0}
retention = {result_days = 36_500, trace_days = 36_500}
snapshots.every_hours = 0
"""
TOPICS = {"billing": "charged twice", "shipping": "parcel is late", "login": "password fails"}
ORDER = {
    "id": "order",
    "prompt": "Order 7 is for two lamps.",
    "niche": "orders",
    "schema": {"type": "object", "properties": {"item": {"type": "string"}}, "required": ["item"]},
    "reference": {"item": "lamp"},
}


def ticket(number, **fields):
    """Gives a task whose words are its own. The model gets every third wrong, from t02 on."""
    label = list(TOPICS)[number % 3]
    return {
        "id": f"t{number:02}",
        "prompt": f"Ticket {codeword(number)} says {TOPICS[label]}",
        "instruction": "Route this message.",
        "choices": list(TOPICS),
        "niche": "support",
        "reference": label,
        "tags": [f"customer-{number % 7}"],
    } | fields


def codeword(number):
    return f"zq{number:02}qz"


def reply(request):
    if "Nobody may ask" in request.last_user:
        return error(401, "Not for you.")
    word = (re.findall(r"zq\d+qz", request.last_user) or ["none"])[-1]
    if "persona" in request.fields:
        return {"persona": f"You are good at tickets like {codeword(0)}."}
    if "holds_for" in request.fields and word in (codeword(2), codeword(5)):
        return {"principle": f"Mind {word}.", "holds_for": "every kind of task"}
    if request.fields & {"lesson", "reflection"}:
        return filled(request.schema, f"Mind what {word} was about.")
    if "item" in json.dumps(request.schema) and "two lamps" in request.last_user:
        return {"answer": {"item": "lamp"}} if "answer" in request.fields else {"item": "lamp"}
    if request.fields == {"answer"} and "billing" in json.dumps(request.schema):
        return {"answer": "shipping" if "parcel" in request.last_user else "billing"}
    return agreeable(request, "5")


def unpack(folder, file=ARCHIVE):
    with tarfile.open(file) as archive:
        archive.extractall(folder, filter="data")
    return folder


def copy_home(unpacked, name, home):
    """Puts one of the homes in place, and gives what the release's API said of it."""
    shutil.copytree(unpacked / name, home, dirs_exist_ok=True)
    return json.loads((unpacked / f"{name}.json").read_text())
