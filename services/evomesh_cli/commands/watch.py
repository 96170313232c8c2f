"""Follows one service's log, or the pool's events, as they happen."""

import asyncio
import contextlib
import json
from collections.abc import Callable
from datetime import datetime
from typing import Annotated

from typer import Argument

from evomesh.api.status import Event, LogLine
from evomesh.client import Client
from evomesh.errors import Unavailable, UserError
from evomesh.identities import SERVICES
from evomesh_cli.options import AsJson, by_tenant
from evomesh_cli.output.terminal import aside, say
from evomesh_launcher.interrupts import run_until_stopped

STYLES = {"warning": "yellow", "error": "red", "critical": "red"}


@by_tenant
def watch(
    service: Annotated[str | None, Argument(help="With none, the pool's events.")] = None,
    as_json: AsJson = False,
) -> None:
    service = service and service.replace("-", "_")
    if service not in (None, *SERVICES):
        raise UserError(f"{service!r} is not one of {', '.join(SERVICES)}.")
    path = f"/v1/logs/{service}" if service else "/v1/events"

    def show(data: str) -> None:
        if as_json:
            print(data, flush=True)
        elif service:
            _show_line(LogLine.model_validate_json(data))
        else:
            _show_event(Event.model_validate_json(data))

    with contextlib.suppress(KeyboardInterrupt):
        run_until_stopped(_follow(path, service or "the pool's events", show))


async def _follow(path: str, what: str, show: Callable[[str], None]) -> None:
    """Once it has begun, it outlasts a restart of the gateway."""
    async with Client.from_settings() as client:
        begun = False
        while True:
            listening = False
            with contextlib.suppress(Unavailable):
                async for data in client.stream(path):
                    if not listening:
                        begun = listening = True
                        say(f"Watching {what}. Ctrl-C stops it.", "dim", aside)
                    if data:
                        show(data)
            if not begun:
                raise UserError(
                    f"The gateway at {client.url} does not answer: run `evomesh up` first."
                )
            if listening:
                say("The gateway has gone; waiting for it.", "yellow", aside)
            await asyncio.sleep(1)


def _show_line(line: LogLine) -> None:
    parts = [f"{line.time.astimezone():%H:%M:%S} {line.level:7} {line.message}"]
    if line.task and line.task not in line.message:
        parts.append(f"(task {line.task})")
    if line.error:
        parts.append("\n    ".join((f"- {line.error}", *line.stack)))
    say(" ".join(parts), STYLES.get(line.level, ""))


def _show_event(event: Event) -> None:
    detail = (f"{name}={json.dumps(one, ensure_ascii=False)}" for name, one in event.detail.items())
    say(f"{datetime.fromtimestamp(event.time):%H:%M:%S} {event.kind:10} {' '.join(detail)}")
