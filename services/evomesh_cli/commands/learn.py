"""Stores a file's labelled examples as cases, with no model call."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

from typer import Argument

from evomesh.api.cases import Loaded
from evomesh.client import Client
from evomesh.config.settings import load_settings
from evomesh.errors import UserError
from evomesh.grading.examples import example_key
from evomesh.task import Task
from evomesh_cli.batch.names import batch_name
from evomesh_cli.batch.runner import with_retries
from evomesh_cli.inputs.jobs import known_jobs
from evomesh_cli.inputs.layout import Layout, listed
from evomesh_cli.inputs.reading import Row, read_tasks, report_bad_rows
from evomesh_cli.options import (
    AsJson,
    BatchName,
    by_tenant,
    layout_options,
    task_options,
    with_options,
)
from evomesh_cli.output.progress import progress_bar
from evomesh_cli.output.terminal import print_outcome
from evomesh_launcher.attach import consult

ROWS_AT_ONCE = 500
CHARACTERS_AT_ONCE = 2_000_000


@by_tenant
@with_options(defaults=task_options, layout=layout_options)
def learn(
    file: Annotated[Path, Argument(help="Tasks with references, in any form that run reads.")],
    *,
    defaults: dict[str, object],
    layout: Layout,
    batch: BatchName = None,
    as_json: AsJson = False,
) -> None:
    """Checks the whole file, and then stores each row that has a reference."""
    rows = read_tasks(file, defaults, layout, load_settings().graders, known_jobs)
    examples, name = _examples(file, rows), batch_name(file, batch)

    async def store(client: Client) -> Loaded:
        stored = done = 0
        with progress_bar(len(examples)) as show:
            for some in _chunks(examples):
                done += len(some)
                more = done < len(examples)
                last = await with_retries(client.learn, some, name, more)
                stored += last.stored
                show(done, f"{done:,}/{len(examples):,} examples")
        return last.replace(stored=stored)

    loaded = consult(store, new_home=True)
    stored = loaded.stored
    known, unlabelled = len(examples) - stored, len(rows) - len(examples)
    news = f"Rows: {stored:,} stored, {known:,} known already, {unlabelled:,} without a reference."
    undo = f"\nTo undo that: evomesh rollback --batch {name}" if stored else ""
    counts = {"stored": stored, "known": known, "unlabelled": unlabelled, "batch": name}
    if loaded.suspects:
        news += (
            f"\nLabels that look wrong: {loaded.suspects:,}. To see them: evomesh cases suspects"
        )
    if loaded.scarce:
        news += f"\nChoices with too few examples: {', '.join(loaded.scarce)}."
    print_outcome(loaded.model_dump() | counts, as_json, news + undo)


def _examples(file: Path, rows: Sequence[Row]) -> list[Task]:
    labelled = [row for row in rows if row.task.reference is not None]
    if not labelled:
        raise UserError(
            f"No row of {file} has a reference. If one of {listed(rows[0].values)} holds the "
            "right answers, pass --reference-column with its name."
        )
    problems = {}
    for row in labelled:
        try:
            example_key(row.task)
        except UserError as error:
            problems[row.line] = str(error)
    if problems:
        raise UserError(f"{report_bad_rows(file, problems)}\nNothing was stored.")
    return [row.to_send for row in labelled]


def _chunks(examples: Sequence[Task]) -> Iterator[list[Task]]:
    chunk, size = list[Task](), 0
    for task in examples:
        chunk.append(task)
        size += len(task.model_dump_json(exclude_defaults=True))
        if len(chunk) == ROWS_AT_ONCE or size > CHARACTERS_AT_ONCE:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk
