"""Replies for the scripted model."""

import threading

from tests.support.scripted_model import tool_call

# The fields of a task that `agreeable` answers with "red".
COLOURS = {"choices": ["red", "green", "blue"], "structure": "voting"}


def agreeable(request, answer="4"):
    """Plays every role without objecting."""
    if "parts" in request.fields:
        return {"parts": ["first part", "second part", "third part"]}
    if "critique" in request.fields:
        return {"critique": "Fine.", "accept": True}
    if "best" in request.fields:
        return {"best": 1}
    if request.fields - {"answer"}:
        return filled(request.schema, "Noted.")
    if "answer" in request.fields:
        return {"answer": request.schema["properties"]["answer"].get("enum", [answer])[0]}
    return f"Answer: {answer}"


def filled(schema, text):
    """A value that fits the schema: the first of any choices, true, and this text."""
    match schema:
        case {"enum": [first, *_]}:
            return first
        case {"properties": fields}:
            return {name: filled(field, text) for name, field in fields.items()}
        case {"items": {"$ref": _}}:
            return []
        case {"items": item}:
            return [filled(item, text)]
    return {"boolean": True, "integer": 1}.get(schema["type"], text)


class Gate:
    """Holds the model's replies until the test opens it."""

    def __init__(self, script=agreeable, holds=lambda request: True):
        self._script, self._holds = script, holds
        self._open = threading.Event()
        self.held = []

    def __call__(self, request):
        if self._holds(request):
            self.held.append(request)
            self._open.wait(120)
        return self._script(request)

    def open(self, script=None):
        self._script = script or self._script
        self._open.set()


def models_toml(url, **agents):
    """One [[models]] entry for each name. A script tells them apart by `request.model`."""
    entry = '[[models]]\nname = "{0}"\nmodel = "{0}"\nbase_url = "{1}"\nagents = {2}\n'
    return "".join(entry.format(name, url, count) for name, count in agents.items())


def calling(tool, /, **arguments):
    """Calls the tool, and then answers with its result."""

    def script(request):
        if request.tool_results:
            return request.tool_results[-1]
        return tool_call(tool, **arguments) if tool in request.tools else agreeable(request)

    return script
