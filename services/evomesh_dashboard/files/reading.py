"""Reads an uploaded file, with the command line's readers. Nothing of it is put on a disk."""

import contextlib
import contextvars
import io
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile, ZipInfo

from evomesh.errors import UserError
from evomesh.inputs.columns import NAMES
from evomesh.inputs.documents import PDF, TEXTS
from evomesh.inputs.files import WORKBOOKS, Upload, read_records
from evomesh.inputs.layout import Layout, plain
from evomesh.inputs.reading import Row, read_tasks, report_bad_rows
from evomesh.inputs.record import BadLine, InputRecord
from evomesh.job import Job
from evomesh.local_files.cache_dir import LISTENER

MOST_BYTES = 10_000_000
MOST_UNPACKED_BYTES = 10 * MOST_BYTES
MOST_ROWS = 50_000
MOST_FILES = 1000  # in one form, for Starlette
LIMIT = f"up to {MOST_BYTES // 10**6} MB and {MOST_ROWS:,} rows"
TOO_LARGE = (
    f"The page takes {LIMIT}, from at most {MOST_FILES:,} files. "
    "Split yours, or use the command line."
)
OWN_MEANING = ("id", "user", "tags")  # any other column counts only if it is picked


@dataclass(frozen=True)
class Table:
    """A file's rows, before anybody has said what its columns mean."""

    file: Upload
    sheet: str | None
    records: Sequence[InputRecord]
    columns: Sequence[str]
    notes: Sequence[str]  # such as a guess at the encoding

    def likely(self, field: str) -> str | None:
        names = (name for group in NAMES[field] for name in group)
        return next((c for name in names for c in self.columns if plain(c) == name), None)

    def labels(self, column: str) -> list[str]:
        """Lists a column's labels. Of those that differ only in case, the commonest stays."""
        cells = (record.values.get(column) for record in self.records)
        counts = Counter(str(cell).strip() for cell in cells if not isinstance(cell, dict | None))
        spellings = {text.casefold(): text for text, _ in reversed(counts.most_common()) if text}
        return [spellings[key] for key in sorted(spellings)]

    def rows(self, job: Job, message: Sequence[str], label: str | None) -> list[Row]:
        if not message:
            raise UserError("Pick the column that holds the message.")
        meant = {*OWN_MEANING, *map(plain, message), plain(label or "")}
        layout = Layout(
            template="\n\n".join(f"{{{column}}}" for column in message) if message[1:] else None,
            prompt_column=None if message[1:] else message[0],
            reference_column=label,
            ignored=tuple(column for column in self.columns if plain(column) not in meant),
            sheet=self.sheet,
        )
        graders = [name for name in (job.grader, job.check) if name]  # the pool has taken them
        context = _noting([])
        jobs = {job.name: job}
        return context.run(read_tasks, self.file, {"job": job.name}, layout, graders, lambda: jobs)


def as_one_file(files: Sequence[Upload]) -> Upload:
    """Packs several files as a zipped folder. The same files give the same bytes, and so ids."""
    if len(files) == 1:
        return files[0]
    if not any(file.suffix.lower() in (PDF, *TEXTS) for file in files):
        raise UserError("Add one table at a time. Only PDF and text files can come together.")
    if len({file.name for file in files}) < len(files):
        raise UserError("Two of the files have one name. Rename one, or add their folder as a zip.")
    with ZipFile(packed := io.BytesIO(), "w") as folder:
        for file in sorted(files, key=str):
            folder.writestr(ZipInfo(file.name), file.content, ZIP_DEFLATED)
    return Upload("documents.zip", packed.getvalue())


def sheets_of(file: Upload) -> list[str]:
    """Checks the file's size, and lists its sheets if it is a workbook."""
    if len(file.content) > MOST_BYTES:
        raise UserError(TOO_LARGE)
    if file.suffix.lower() not in WORKBOOKS:
        return []
    from evomesh.inputs.formats.workbook import sheet_names  # slow to import

    with contextlib.suppress(BadZipFile), ZipFile(io.BytesIO(file.content)) as book:
        if sum(part.file_size for part in book.infolist()) > MOST_UNPACKED_BYTES:
            raise UserError(TOO_LARGE)
    try:
        return sheet_names(file.content)
    except UserError as error:
        raise UserError(f"{file}: {error}.") from error


def read_table(file: Upload, sheet: str | None = None) -> Table:
    notes: list[str] = []
    entries = _noting(notes).run(read_records, file, Layout(sheet=sheet, undecided=True))
    if len(entries) > MOST_ROWS:
        raise UserError(TOO_LARGE)
    if not (records := [entry for entry in entries if isinstance(entry, InputRecord)]):
        problems = {entry.line: entry.problem for entry in entries if isinstance(entry, BadLine)}
        raise UserError(report_bad_rows(file, problems) if problems else f"{file} holds no rows.")
    columns = list(dict.fromkeys(column for record in records for column in record.values))
    return Table(file, sheet, records, columns, notes)


def _noting(notes: list[str]) -> contextvars.Context:
    """Keeps what the readers say about a file out of the log."""
    context = contextvars.copy_context()
    context.run(LISTENER.set, notes.append)
    return context
