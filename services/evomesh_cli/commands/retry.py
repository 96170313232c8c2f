"""Runs failed tasks again."""

from collections.abc import Sequence
from typing import Annotated

from typer import Argument, Option

from evomesh.batch.ids import MOST_LISTED, resolve_id
from evomesh.batch.runner import final_result, wait_for_learning, with_retries
from evomesh.client import Client
from evomesh.errors import UserError
from evomesh.task import Result
from evomesh_cli.options import AsJson, ExactId, by_tenant
from evomesh_cli.output.terminal import aside, print_json, print_table, say
from evomesh_launcher.attach import reach_pool, settings_of_existing_pool
from evomesh_launcher.interrupts import run_until_stopped


@by_tenant
def retry(
    task_ids: Annotated[list[str] | None, Argument(metavar="[ID]...")] = None,
    everything: Annotated[bool, Option("--all", help="The latest 10,000 failed tasks.")] = False,
    exact: ExactId = False,
    as_json: AsJson = False,
) -> None:
    task_ids = task_ids or []
    if bool(task_ids) == everything:
        raise UserError("Name the failed tasks to run again, or pass --all, but not both.")
    settings = settings_of_existing_pool()

    async def run_again() -> list[Result]:
        async with reach_pool(settings) as client:
            chosen = await _failed(
                client, [await resolve_id(client, one, exact=exact) for one in task_ids]
            )
            for task_id in chosen:
                await client.retry(task_id)
            results = [await with_retries(final_result, client, task_id) for task_id in chosen]
            await wait_for_learning(client)
            return results

    results = run_until_stopped(run_again())
    if as_json:
        print_json(results)
    elif results:
        rows = [(r.id, r.status, r.error or r.answer) for r in results]
        print_table(("id", "status", "answer or error"), rows)
    else:
        say("No task has failed.")
    if everything and len(results) == MOST_LISTED:
        say(f"Those were the latest {MOST_LISTED}; run this again for more.", console=aside)
    if any(result.status == "failed" for result in results):
        raise SystemExit(1)


async def _failed(client: Client, task_ids: Sequence[str]) -> list[str]:
    """Lists the tasks to run again, having checked every id."""
    if not task_ids:
        return [result.id for result in reversed(await client.tasks("failed", MOST_LISTED))]
    for task_id in task_ids:
        if (status := (await client.result(task_id)).status) != "failed":
            raise UserError(f"Task {task_id} is {status}; only a failed task can be run again.")
    return list(dict.fromkeys(task_ids))
