"""A file's way through the pool. It goes on while its tab shows other views."""

import asyncio
from collections.abc import Sequence

from evomesh.batch.ids import with_ids
from evomesh.batch.names import batch_name
from evomesh.batch.results_file import ResultsTable
from evomesh.batch.runner import solve_in_order
from evomesh.client import Client
from evomesh.errors import Unavailable, UserError
from evomesh.inputs.files import Upload
from evomesh.inputs.reading import Row
from evomesh.task import Result, Task


class FileRun:
    def __init__(self, api: Client, file: Upload, rows: Sequence[Row]) -> None:
        self.name, self.rows = file.name, rows
        self.results: list[Result] = []  # of the first rows, with no gap
        self.problem: str | None = None
        self._work = asyncio.create_task(self._solve(api, tasks_of(file, rows)))

    @property
    def is_running(self) -> bool:
        return not self._work.done()

    def stop(self) -> None:
        self._work.cancel()

    def as_csv(self) -> bytes:
        table = ResultsTable(self.rows, ",")
        return "".join((table.opening, *map(table.line, self.rows, self.results))).encode()

    async def _solve(self, api: Client, tasks: Sequence[Task]) -> None:
        try:
            await solve_in_order(
                api,
                tasks,
                max(2, (await api.status()).capacity),
                on_finished=lambda *_: None,
                on_next=lambda _, result: self.results.append(result),
            )
        except* (UserError, Unavailable) as group:
            self.problem = str(group.exceptions[0])


def tasks_of(file: Upload, rows: Sequence[Row]) -> list[Task]:
    """The same file has the same ids, and so is paid for once for each question."""
    return with_ids((row.to_send for row in rows), batch_name(file, None))
