"""Keeps a task's text from other callers when it names no user."""

import secrets

from evomesh.task import Task
from evomesh.text import sha256_hex


def as_private(task: Task) -> Task:
    """Gives it a user of its own. With an id it may be sent again, and then gets the same."""
    content = task.model_dump_json(exclude_defaults=True, exclude={"metadata"})
    own = sha256_hex(content) if task.id else secrets.token_hex()
    return task.replace(user=task.user or f"private-{own[:16]}")
