"""Stores a file's labelled examples as cases, with no model call."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from evomesh.api.cases import Loaded
from evomesh.batch.examples import examples_in, store_examples
from evomesh.batch.names import batch_name
from evomesh.client import Client
from evomesh.config.settings import load_settings
from evomesh.inputs.layout import Layout
from evomesh.inputs.reading import read_tasks
from evomesh_cli.inputs.jobs import known_jobs, tell_of_similar
from evomesh_cli.options import (
    AsJson,
    BatchName,
    by_tenant,
    layout_options,
    task_options,
    with_options,
)
from evomesh_cli.output.progress import progress_bar
from evomesh_cli.output.refusals import Refusals
from evomesh_cli.output.terminal import print_outcome
from evomesh_launcher.attach import consult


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
    refused = Refusals()
    rows = read_tasks(file, defaults, layout, load_settings().graders, known_jobs, refused.tell)
    examples, name = examples_in(file, rows), batch_name(file, batch)

    async def store(client: Client) -> Loaded:
        await tell_of_similar(client, examples[0])
        with progress_bar(len(examples)) as show:
            return await store_examples(
                client, examples, name, lambda n: show(n, f"{n:,}/{len(examples):,} examples")
            )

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
    if refused.count:
        raise SystemExit(1)
