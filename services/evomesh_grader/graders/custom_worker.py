"""Runs a user's Python grader, in a process that can be ended if it hangs."""

import asyncio
import inspect
import json
import pkgutil
from collections.abc import Mapping

from evomesh.errors import UserError


def call(target: str, case: Mapping[str, object]) -> bytes:
    """Calls the grader and returns JSON, so none of the user's objects reaches the service."""
    try:
        reply = pkgutil.resolve_name(target)(case)
        if inspect.iscoroutine(reply):
            reply = asyncio.run(reply)
        return json.dumps(reply, default=float).encode()  # a NumPy number, say
    except (Exception, SystemExit) as error:
        raise UserError(f"raised {error!r:.200}") from error
