"""Carries out `up`, `status` and `dashboard`."""

import asyncio
import contextlib
from datetime import datetime
from typing import Annotated

from typer import Option

from evomesh.api.status import Health, PoolStatus
from evomesh.client import Client
from evomesh.config.paths import SIGN_IN_KEY
from evomesh.config.settings import Settings, load_settings
from evomesh.errors import Unavailable, UserError
from evomesh.identities import GATEWAY, SERVICES
from evomesh.records import DEFAULT_TENANT
from evomesh_cli.options import AsJson, by_tenant
from evomesh_cli.output.terminal import print_json, print_table, say
from evomesh_launcher.attach import own_pool
from evomesh_launcher.interrupts import run_until_stopped
from evomesh_launcher.ports import is_listening
from evomesh_launcher.processes import local_processes, read_pids


def up(
    port: Annotated[int | None, Option(min=1, max=65535, help="The gateway's port (8420).")] = None,
) -> None:
    settings = load_settings()
    settings = settings.model_copy(update={"port": port or settings.port})

    async def stay_up() -> None:
        async with own_pool(settings) as client:
            size = sum(agent.state != "retired" for agent in await client.agents())
            say(f"evomesh is ready, with {size} agents. Ctrl-C stops it.", "bold")
            if settings.dashboard:
                say(f"dashboard  {_sign_in_link(settings)}")
            say(f"gateway    {client.url}  (token in {settings.home / 'token'})")
            say(f"nats       {settings.address('nats')}  (key from `evomesh key client`)")
            say(f"logs       {settings.folder.logs}")
            await asyncio.Event().wait()

    with contextlib.suppress(KeyboardInterrupt):
        run_until_stopped(stay_up())


@by_tenant
def status(as_json: AsJson = False) -> None:
    settings = load_settings()
    pool = asyncio.run(_read_status(settings))
    processes = asyncio.run(local_processes(settings.folder))
    addresses = {"gateway": settings.address("gateway"), "nats": settings.address("nats")}
    if as_json:
        print_json(addresses | pool.model_dump() | {"processes": processes})
        return
    for name, value in (addresses | {"backlog": pool.backlog}).items():
        say(f"{name:8} {'unknown' if value is None else value}")
    if pool.frozen:
        say(f"frozen   yes; feedback kept for the thaw: {pool.held_feedback}")
    if pool.forgetting:
        say("forget   under way")
    if pool.restoring:
        say("rollback under way: the agents are being restored")
    if pool.waiting:
        say(f"waiting  {pool.waiting:,} tasks, for a model")
    for reason in pool.problems.values():
        say(f"problem  {reason}", "red")
    for reason in pool.outages.values():
        say(f"outage   {reason}", "red")
    for alert in pool.alerts:
        whose = "" if alert.tenant == DEFAULT_TENANT else f" (tenant {alert.tenant})"
        say(f"alert    {alert.reason}{whose}", "yellow")
    for name, webhook in pool.webhooks.items():
        state = webhook.error or f"{name} is {'behind' if webhook.waiting_since else 'up to date'}"
        say(f"webhook  {state}", "yellow" if webhook.error else "")
    for letter in pool.dead_letters:
        when = f"{datetime.fromtimestamp(letter.time):%Y-%m-%d %H:%M:%S}"
        what = f"{letter.service} gave up on a message of {letter.queue} ({letter.error})"
        say(f"dead     {when}  {what}", "yellow")
    shown = {one.name: one for one in (*pool.services, *processes)}.values()
    rows = [(s.name, s.pid, "healthy" if s.healthy else "down", s.url) for s in shown]
    print_table(("service", "pid", "state", "/healthz and /metrics"), rows)
    if pool.unhealthy or not all(one.healthy for one in processes):
        raise SystemExit(1)
    if pool.problems:
        raise SystemExit(3)  # apart from 1, since a restart would not help


def dashboard(as_json: AsJson = False) -> None:
    settings = load_settings()
    if not settings.dashboard:
        raise UserError("The dashboard is turned off by the setting `dashboard`.")
    if not (settings.dashboard_url or is_listening(settings.folder.ports().dashboard)):
        raise UserError("The dashboard is not running: `evomesh up` starts it.")
    if as_json:
        print_json({"link": _sign_in_link(settings)})
    else:
        print(_sign_in_link(settings))


def _sign_in_link(settings: Settings) -> str:
    """Returns the dashboard's link, with the key in its fragment.

    A browser sends no fragment in its request, so no log on the way can hold the key.
    """
    return f"{settings.address('dashboard')}/#key={settings.folder.secret(GATEWAY, SIGN_IN_KEY)}"


async def _read_status(settings: Settings) -> PoolStatus:
    async with Client.from_settings(settings) as client:
        try:
            pool = await client.status()
        except (Unavailable, UserError):  # a refusal: another home's pool has taken the port
            down = tuple(Health(name=name, healthy=False) for name in ("nats", "redis", *SERVICES))
            pool = PoolStatus(backlog=None, capacity=settings.capacity, services=down)
    pids = read_pids(settings.folder)
    return pool.replace(
        services=tuple(s.replace(pid=s.pid or pids.get(s.name)) for s in pool.services)
    )
