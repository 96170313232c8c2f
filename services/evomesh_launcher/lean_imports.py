"""Keeps libraries from loading extras that evomesh never uses through them, in every process."""

import os
import sys
from importlib import import_module


def import_leanly(service: str) -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the matrices are small
    _import_without("nats", "aiohttp")
    _import_without("redis", "opentelemetry")
    if service == "dashboard":
        _import_without("socketio", "aiohttp", "requests")


def _import_without(module: str, *extras: str) -> None:
    """It imports these merely because they are installed."""
    hidden = [extra for extra in extras if extra not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]  # importing them now fails
    try:
        import_module(module)
    finally:
        for extra in hidden:
            del sys.modules[extra]
