"""Runs one process of the pool."""

import asyncio
import contextlib
import gc
import os
from importlib import import_module
from typing import Annotated

import uvloop
from typer import Argument

from evomesh.config.settings import Settings, load_settings
from evomesh.errors import UserError
from evomesh.identities import DASHBOARD, SERVICES, WARDEN
from evomesh.runtime.health import HealthEndpoint
from evomesh.runtime.service import run_service
from evomesh.telemetry import spans
from evomesh.telemetry.logs import log_as_json, log_ending


def serve(
    service: Annotated[str, Argument(help="A service, dashboard, init, model or warden.")],
) -> None:
    settings = load_settings()
    service = service.replace("-", "_")
    log_as_json(service)
    if service == "init":
        _initialise(settings)
    elif service == "model":
        _serve_model(settings)
    elif service == WARDEN:
        _serve_sidecar(settings)
    elif service == DASHBOARD:
        _serve_dashboard(settings)
    elif service in SERVICES:
        _run(service, settings)
    else:
        names = ", ".join((*SERVICES, DASHBOARD, "init", "model", WARDEN))
        raise UserError(f"{service!r} is not one of {names}.")


def _run(name: str, settings: Settings) -> None:
    try:
        with spans.exporting(name):
            start = import_module(f"evomesh_{name}.service").start
            gc.freeze()  # the modules stay for good, so no collection need walk them, nor the exit
            uvloop.run(run_service(name, settings, start))
    except Exception as error:  # noqa: BLE001
        log_ending(error)
        raise SystemExit(1) from None


def _initialise(settings: Settings) -> None:
    """Sets up the home. Compose runs this first, so a wrong setting stops it with one sentence."""
    from evomesh.structures.registry import structure_named
    from evomesh_launcher.home_setup import set_up_home
    from evomesh_launcher.preflight import check_models

    if settings.structure:
        structure_named(settings.structure)
    set_up_home(settings, redis_host=settings.host)
    if not settings.embedded:
        asyncio.run(check_models(settings))


def _serve_sidecar(settings: Settings) -> None:
    from evomesh_launcher.interrupts import run_until_stopped
    from evomesh_launcher.node_sidecar import NodeSidecar

    with contextlib.suppress(KeyboardInterrupt):
        run_until_stopped(NodeSidecar(settings).run())


def _serve_model(settings: Settings) -> None:
    from evomesh_launcher.interrupts import interruptible, run_until_stopped
    from evomesh_launcher.local_model import embedded

    if settings.embedded:
        with interruptible():
            command = embedded.server_command(settings, settings.host)
        os.execv(command[0], command)
    print("A model is named, so the embedded one is not started.", flush=True)
    with contextlib.suppress(KeyboardInterrupt):
        run_until_stopped(_idle(int(settings.address("model").rpartition(":")[2])))


def _serve_dashboard(settings: Settings) -> None:
    from evomesh_launcher.interrupts import run_until_stopped

    with contextlib.suppress(KeyboardInterrupt):
        if settings.dashboard:
            import_module("evomesh_dashboard.service").serve(settings)
        else:
            print("The dashboard is turned off.", flush=True)
            run_until_stopped(_idle(settings.port))


async def _idle(port: int) -> None:
    """Idles, since Compose expects every container that it started to stay up and healthy."""

    async def healthy() -> bool:
        return True

    async with HealthEndpoint(healthy).listening(port=port):
        await asyncio.Event().wait()
