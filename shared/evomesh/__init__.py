"""A pool of LLM agents that learns from graded tasks while it serves them.

This package holds its clients, and what two or more services need.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from evomesh.client import Client
    from evomesh.sync_client import SyncClient
    from evomesh.task import Feedback, Result, Task
    from evomesh_launcher.in_process import local

__all__ = ["Client", "Feedback", "Result", "SyncClient", "Task", "local"]

# Each is imported when it is first used, since every command and worker imports this package.
_MODULES = {
    "Client": "evomesh.client",
    "Feedback": "evomesh.task",
    "Result": "evomesh.task",
    "SyncClient": "evomesh.sync_client",
    "Task": "evomesh.task",
    "local": "evomesh_launcher.in_process",
}


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


if not TYPE_CHECKING:  # or a type checker would take any name

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_MODULES[name]), name)
