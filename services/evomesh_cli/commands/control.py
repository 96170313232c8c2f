"""Carries out `freeze`, `thaw`, `snapshot`, `snapshots`, `batches`, `rollback` and `forget`."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Annotated, TypeVar

import typer
from typer import Argument, Option

from evomesh.api.cases import Batch
from evomesh.api.control import BatchRollback, Forgotten, Freeze
from evomesh.batch.ids import resolve_id
from evomesh.batch.names import find_batch
from evomesh.batch.runner import LEARNING_SECONDS, wait_for_learning
from evomesh.client import Client
from evomesh.config.settings import load_settings
from evomesh.errors import UserError
from evomesh.identities import SERVICES
from evomesh.local_files.cache_dir import announce
from evomesh_cli.options import AsJson, ExactId, by_tenant
from evomesh_cli.output.terminal import print_listing, print_outcome, when
from evomesh_launcher.attach import consult, reach_pool
from evomesh_launcher.interrupts import run_until_stopped

T = TypeVar("T")


@by_tenant
def snapshots(
    delete: Annotated[
        str | None, Option(metavar="NAME", help="Delete this snapshot. No case goes with it.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    if delete is None:
        kept, headings = consult(Client.snapshots), ("name", "kind", "taken")
        print_listing(kept, as_json, headings, lambda one: (one.name, one.kind, when(one.time)))
    else:
        deleted = consult(lambda client: client.delete_snapshot(delete))
        print_outcome(deleted, as_json, f"Deleted the snapshot {deleted.name}.")


@by_tenant
def rollback(
    name: Annotated[str | None, Argument(help="A snapshot's name.")] = None,
    batch: Annotated[
        str | None, Option(help="Undo only this file of feedback or examples, and keep the rest.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    if name is not None and batch is None:
        _roll_back_to(name, as_json)
    elif batch is not None and name is None:
        _roll_back_batch(batch, as_json)
    else:
        raise typer.BadParameter("give either a snapshot's name, or --batch.")


@by_tenant
def freeze(as_json: AsJson = False) -> None:
    async def request(client: Client) -> Freeze:
        state = await client.freeze()
        if not (await client.status()).dormant:  # or nothing is learning, and the wait never ends
            await wait_for_learning(client)
        return state

    news = "The pool is frozen: it answers, and learns nothing."
    print_outcome(consult_all(request), as_json, news)


@by_tenant
def thaw(as_json: AsJson = False) -> None:
    async def request(client: Client) -> tuple[Freeze, str]:
        state = await client.thaw()
        if (await client.status()).dormant:
            return state, "will be learned from when it next runs"
        await wait_for_learning(client)
        return state, "has been learned from"

    state, fate = consult(request)
    held = f" The feedback that it kept ({state.feedback}) {fate}." if state.feedback else ""
    print_outcome(state, as_json, f"The pool learns again.{held}")


@by_tenant
def snapshot(
    name: Annotated[str | None, Argument(help="By default, the time.")] = None,
    as_json: AsJson = False,
) -> None:
    taken = consult(lambda client: client.snapshot(name))
    print_outcome(taken, as_json, f"Took the snapshot {taken.name}.")


def _roll_back_to(name: str, as_json: bool) -> None:
    done = consult_all(lambda client: client.rollback(name))
    news = f"The pool knows what it knew at {when(done.restored.time)}."
    print_outcome(done, as_json, f"{news} To undo that: evomesh rollback {done.undo.name}")


@by_tenant
def batches(as_json: AsJson = False) -> None:
    def row(one: Batch) -> tuple[object, ...]:
        return one.name, when(one.time), one.grades, one.undone

    print_listing(consult(Client.batches), as_json, ("name", "given", "grades", "undone"), row)


def _roll_back_batch(wanted: str, as_json: bool) -> None:
    async def request(client: Client) -> BatchRollback:
        return await client.rollback_batch(await find_batch(client, wanted))

    done = consult(request)
    news = f"Grades taken back: {done.undone:,}. To undo that: evomesh rollback {done.undo.name}"
    print_outcome(done, as_json, news)


@by_tenant
def forget(
    ids: Annotated[list[str] | None, Argument(metavar="[ID]...")] = None,
    tag: Annotated[list[str] | None, Option(help="Every task with this tag.")] = None,
    user: Annotated[list[str] | None, Option(help="Every task of this user.")] = None,
    exact: ExactId = False,
    as_json: AsJson = False,
) -> None:
    ids, tags, users = ids or [], tag or [], user or []
    if not (ids or tags or users):
        raise UserError("Name a task's id, or pass --tag or --user.")

    async def request(client: Client) -> Forgotten:
        resolved = [await resolve_id(client, one, exact=exact) for one in ids]
        return await wait_until_forgotten(client, await client.forget(resolved, tags, users))

    forgotten = consult_all(request)
    news = f"Tasks forgotten: {len(forgotten.tasks)}.{erased_answers(forgotten)}"
    if forgotten.unmatched:
        news += f" Nothing was held of {', '.join(forgotten.unmatched[:10])}."
    print_outcome(forgotten, as_json, news)


def erased_answers(forgotten: Forgotten) -> str:
    count = forgotten.erased_answers
    return f" Other tasks' answers erased for quoting them: {count:,}." if count else ""


async def wait_until_forgotten(client: Client, forgotten: Forgotten) -> Forgotten:
    """Waits until no store and no work in flight holds the text."""
    if not forgotten.done:
        announce("Waiting for the work that was in flight, which may still hold the text.")
    deadline = time.monotonic() + LEARNING_SECONDS
    while (await client.status()).forgetting:
        if time.monotonic() > deadline:
            raise UserError("The pool is still forgetting; the gateway's log may say why.")
        await asyncio.sleep(0.25)
    return forgotten.replace(done=True)


def consult_all(request: Callable[[Client], Awaitable[T]]) -> T:
    """Sends a request that waits for queued work, starting a stopped pool in full if it has any."""

    async def if_able(client: Client) -> list[T]:
        status = await client.status()
        return [] if status.dormant and status.backlog else [await request(client)]

    async def in_full() -> T:
        async with reach_pool(load_settings()) as client:
            return await request(client)

    for outcome in consult(if_able, SERVICES):
        return outcome
    announce("The pool has unfinished work, so it is started to finish that.")
    return run_until_stopped(in_full())
