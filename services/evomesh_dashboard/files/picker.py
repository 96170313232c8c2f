"""The controls with which a file is uploaded, and its columns are picked."""

import asyncio

from nicegui import ui
from nicegui.events import MultiUploadEventArguments

from evomesh.batch.examples import examples_in, store_examples
from evomesh.batch.names import batch_name
from evomesh.client import Client
from evomesh.errors import UserError
from evomesh.inputs.files import Upload
from evomesh.inputs.reading import Row
from evomesh.job import Job
from evomesh.task import Task
from evomesh_dashboard.controls import FIELD, layout
from evomesh_dashboard.files.reading import (
    LIMIT,
    MOST_BYTES,
    MOST_FILES,
    TOO_LARGE,
    Table,
    as_one_file,
    read_table,
    sheets_of,
)
from evomesh_dashboard.live import Markup
from evomesh_dashboard.rendering import counted, render

# Quasar's own limits would send the files that fit, and drop the rest.
ALL_OR_NONE = (
    f"files => files.length > {MOST_FILES} || "
    f"files.reduce((sum, file) => sum + file.size, 0) > {MOST_BYTES} ? [] : files"
)


class FilePicker:
    def __init__(self) -> None:
        self._file: Upload | None = None
        self._table: Table | None = None
        self._wanted: tuple[Upload, str | None] | None = None  # the file and sheet last asked for
        self._in_turn = asyncio.Lock()  # or a slow upload could replace a later one
        self._upload = ui.upload(
            label=f"Add a CSV, Excel or JSON file, or PDF and text files, {LIMIT}",
            auto_upload=True,
            multiple=True,
            on_multi_upload=self._take,
            on_rejected=lambda: self._show(None, TOO_LARGE),
        ).props(f'flat :filter="{ALL_OR_NONE}"')
        self._sheet = ui.select([], label="Sheet", on_change=self._read).props(FIELD)
        self._preview = Markup().classes("live")
        with layout("pair") as self._columns:
            self._message = ui.select([], label="Message columns", multiple=True)
            self._label = ui.select([], label="Label column", clearable=True)
        for one in (self._message, self._label):
            one.props(f"{FIELD} behavior=menu")
        self._label.on_value_change(self._describe)
        self._sheet.visible = self._columns.visible = False

    @property
    def table(self) -> Table:
        if self._table is None:
            raise UserError("Add a file first.")
        return self._table

    @property
    def labels(self) -> list[str]:
        labels = self.table.labels(self._label.value or "")
        if len(labels) < 2:
            raise UserError("Pick the column that holds the labels. It must have at least two.")
        return labels

    async def rows(self, job: Job) -> list[Row]:
        message, label = self._message.value or (), self._label.value
        return await asyncio.to_thread(self.table.rows, job, message, label)

    async def examples(self, job: Job) -> list[Task]:
        if not self._label.value:
            raise UserError("Pick the column that holds the labels.")
        return await asyncio.to_thread(examples_in, self.table.file, await self.rows(job))

    async def store(self, api: Client, examples: list[Task]) -> str:
        def show(done: int) -> None:
            self._preview.content = render("jobs/storing", done=done, total=len(examples))

        batch = batch_name(self.table.file, None)
        show(0)
        try:
            loaded = await store_examples(api, examples, batch, show)
        finally:
            self._describe()
        doubt = f" Review lists {loaded.suspects:,} that look wrong." if loaded.suspects else ""
        return f"Stored {counted(loaded.stored, 'example')}.{doubt}"

    async def _take(self, event: MultiUploadEventArguments) -> None:
        self._upload.reset()
        async with self._in_turn:
            self._file = self._wanted = None
            self._show(None)
            files = [Upload(one.name, await one.read()) for one in event.files]
            try:
                file = await asyncio.to_thread(as_one_file, files)
                sheets = await asyncio.to_thread(sheets_of, file)
            except UserError as error:
                self._show(None, str(error))
                return
            self._sheet.set_options(sheets, value=next(iter(sheets), None))
            self._sheet.visible, self._file = len(sheets) > 1, file
        await self._read()

    async def _read(self) -> None:
        if self._file is None or self._wanted == (self._file, self._sheet.value):
            return
        self._wanted = wanted = self._file, self._sheet.value
        table = problem = None
        try:
            table = await asyncio.to_thread(read_table, *wanted)
        except UserError as error:
            problem = str(error)
        if wanted is self._wanted:  # or another has been picked since
            self._show(table, problem)

    def _show(self, table: Table | None, problem: str | None = None) -> None:
        self._table, self._columns.visible = table, table is not None
        if table:
            message = list(filter(None, [table.likely("prompt")]))
            self._message.set_options(list(table.columns), value=message)
            self._label.set_options(list(table.columns), value=table.likely("reference"))
        self._describe(problem=problem)

    def _describe(self, *, problem: str | None = None) -> None:
        labels = self._table.labels(self._label.value) if self._table and self._label.value else []
        self._preview.content = render(
            "jobs/preview", table=self._table, labels=labels, problem=problem
        )
