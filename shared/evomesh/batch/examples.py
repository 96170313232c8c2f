"""Stores a file's labelled rows as cases."""

from collections.abc import Callable, Iterator, Sequence

from evomesh.api.cases import EXPORT_COLUMN, Loaded
from evomesh.batch.runner import with_retries
from evomesh.client import Client
from evomesh.errors import UserError
from evomesh.grading.examples import example_key
from evomesh.inputs.documents import holds_documents
from evomesh.inputs.files import File
from evomesh.inputs.layout import listed
from evomesh.inputs.reading import Row, report_bad_rows
from evomesh.task import Task

ROWS_AT_ONCE = 500
CHARACTERS_AT_ONCE = 2_000_000


async def store_examples(
    client: Client, examples: Sequence[Task], batch: str, on_progress: Callable[[int], object]
) -> Loaded:
    stored = done = 0
    for some in _chunks(examples):
        done += len(some)
        last = await with_retries(client.learn, some, batch, done < len(examples))
        stored += last.stored
        on_progress(done)
    return last.replace(stored=stored)


def examples_in(file: File, rows: Sequence[Row]) -> list[Task]:
    labelled = [row for row in rows if row.task.reference is not None]
    if not labelled and holds_documents(file):
        raise UserError(f"{file} has no references. Put the answer to NAME.pdf in NAME.json.")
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
            named = f"{row.values['file']}: " if holds_documents(file) else ""
            problems[row.line] = f"{named}{error}"
    if problems:
        raise UserError(f"{report_bad_rows(file, problems)}\nNothing was stored.")
    return list(map(_example, labelled))


def _example(row: Row) -> Task:
    """An exported row names its case, which may then move to a reworded question."""
    uid = row.values.get(EXPORT_COLUMN)
    return row.to_send.replace(metadata={EXPORT_COLUMN: str(uid)}) if uid else row.to_send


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
