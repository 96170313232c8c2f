"""Carries out `run` and `ask`."""

import contextlib
import json
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from evomesh.batch.results_file import WriteResult, results_file
from evomesh.batch.runner import solve_in_order, solve_with_retries, wait_for_learning
from evomesh.config.custom_graders import check_graders
from evomesh.config.settings import Settings, load_settings
from evomesh.errors import UserError
from evomesh.grading.expectation import answer_key
from evomesh.inputs.layout import Layout, listed
from evomesh.inputs.reading import Row, read_tasks
from evomesh.task import Result
from evomesh.validation import parse_task
from evomesh_cli.inputs.jobs import known_jobs, tell_of_similar
from evomesh_cli.options import AsJson, by_tenant, layout_options, task_options, with_options
from evomesh_cli.output import terminal
from evomesh_cli.output.progress import progress_of
from evomesh_cli.output.refusals import Refusals
from evomesh_cli.output.summary import Summary
from evomesh_cli.output.terminal import aside, print_json, say
from evomesh_cli.resume import ResumableRun
from evomesh_launcher.attach import reach_pool
from evomesh_launcher.interrupts import run_until_stopped

CHANGED_IDS_SHOWN = 10


@by_tenant
@with_options(fields=task_options)
def ask(
    text: Annotated[str, Argument(help="The prompt.")],
    reference: Annotated[str | None, Option(help="The right answer, to grade against.")] = None,
    *,
    fields: dict[str, object],
    as_json: AsJson = False,
) -> None:
    fields = {"prompt": text, "reference": reference, **fields}
    task, settings = parse_task(fields), load_settings()
    check_graders(task, settings.graders)

    async def solve() -> Result:
        async with reach_pool(settings) as client:
            await tell_of_similar(client, task)
            result = await solve_with_retries(client, task, wait_for_model=False)
            if as_json:
                print_json(result)
            elif result.answer is not None and not result.erased:
                say(result.answer)
                say(_summary_line(result), "dim", aside)
            await wait_for_learning(client)
            return result

    if error := run_until_stopped(solve()).problem:
        raise UserError(error)


@by_tenant
@with_options(defaults=task_options, layout=layout_options)
def run(
    file: Annotated[Path, Argument(help="A table of tasks, or a folder of PDF and text files.")],
    out: Annotated[
        Path | None, Option(help="For the results: a .jsonl, .csv or .tsv; else standard output.")
    ] = None,
    concurrency: Annotated[
        int | None,
        Option(
            min=1,
            max=1000,
            help="Tasks in flight. With 1, each is learned from in full before the next.",
        ),
    ] = None,
    *,
    defaults: dict[str, object],
    layout: Layout,
    fresh: Annotated[bool, Option("--fresh", help="Do not go on with an unfinished run.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print the summary as JSON.")] = False,
) -> None:
    settings = load_settings()
    refused = Refusals()
    rows = read_tasks(file, defaults, layout, settings.graders, known_jobs, refused.tell)
    if out and out.exists() and out.samefile(file):
        raise UserError(f"--out names the task file {file} itself; choose another file.")
    _warn_if_ungraded(rows)
    this_run = ResumableRun(settings, file, repr((defaults, layout)), fresh=fresh)
    with results_file(out, rows) as to_file, _telling_of_changed_ids(to_file) as write:
        summary = run_until_stopped(_answer_rows(settings, rows, this_run, concurrency, write))
    # Standard output holds the results alone, unless they went to a file.
    report = json.dumps(summary.as_json()) if as_json else summary.as_text()
    say(report, console=terminal.out if out else aside)
    if not summary.retryable:
        this_run.end()
    elif not as_json:
        say("The same command, run again, pays only for the tasks that failed.", console=aside)
    if summary.failed or summary.ungraded or refused.count:
        raise SystemExit(1)


def _warn_if_ungraded(rows: Sequence[Row]) -> None:
    task = rows[0].task
    has_spare_column = any(one not in (task.id, task.prompt) for one in rows[0].values.values())
    if (
        len(rows[0].values) > 1
        and has_spare_column
        and not any(answer_key(row.task) for row in rows)
    ):
        say(
            f"No row has a reference, so none is graded. If one of {listed(rows[0].values)} holds "
            "the right answers, pass --reference-column with its name.",
            console=aside,
        )


@contextlib.contextmanager
def _telling_of_changed_ids(write: WriteResult) -> Iterator[WriteResult]:
    """Names the ids that had to change, at the end, even of an interrupted run."""
    changed: dict[str, str] = {}

    def note_and_write(row: Row, result: Result) -> None:
        if row.task.id not in (None, result.id):
            changed[str(row.task.id)] = result.id
        write(row, result)

    try:
        yield note_and_write
    finally:
        if changed:
            shown = [f"{own} is now {new}" for own, new in changed.items()][:CHANGED_IDS_SHOWN]
            rest = len(changed) - len(shown)
            say(
                f"Ids that older tasks already have were changed: {', '.join(shown)}"
                f"{f', and {rest} more' if rest else ''}. Give `feedback` and `forget` the `id` "
                "in the results, since the file's id now stands for several tasks.",
                console=aside,
            )


async def _answer_rows(
    settings: Settings,
    rows: Sequence[Row],
    this_run: ResumableRun,
    concurrency: int | None,
    write: WriteResult,
) -> Summary:
    summary = Summary()
    async with reach_pool(settings) as client:
        await tell_of_similar(client, rows[0].to_send)
        began, before = time.monotonic(), await client.learning()
        with progress_of(summary, len(rows)) as count:
            await solve_in_order(
                client,
                this_run.begin(row.to_send for row in rows),
                # One at a time is a mode of its own, in which every dream is waited for.
                concurrency or max(2, (await client.status()).capacity),
                on_finished=count,
                on_next=lambda index, result: write(rows[index], result),
                slow_start=concurrency is None
                and settings.learning
                and bool(answer_key(rows[0].task)),
            )
        await wait_for_learning(client)
        after = await client.learning()
        summary.learning_tokens = after.tokens - before.tokens
        summary.learning_cost = None if after.cost is None else after.cost - (before.cost or 0)
        summary.seconds = time.monotonic() - began
    return summary


def _summary_line(result: Result) -> str:
    graded = "" if result.reward is None else f", reward {result.reward:g} ({result.grader})"
    who = f"{result.structure} by {', '.join(result.team)}" if result.team else "from memory"
    chance = "unknown" if result.confidence is None else f"{result.confidence:.2f}"
    flags = {", needs review": result.needs_review, ", drawn for an audit": result.audit}
    trust = f"confidence {chance}" + "".join(flag for flag, is_set in flags.items() if is_set)
    return f"{result.id}: {who}, {result.tokens.total} tokens{graded}; {trust}"
