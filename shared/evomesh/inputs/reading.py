"""Reads a file of tasks. All of it is checked before any task is handed on."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import pairwise
from typing import Any

from evomesh.api.cases import EXPORT_COLUMN
from evomesh.config.custom_graders import check_graders, own_graders
from evomesh.errors import UserError
from evomesh.inputs.cells import task_fields
from evomesh.inputs.columns import check_named_columns, match_columns, topic_columns
from evomesh.inputs.dates import with_dates_read
from evomesh.inputs.documents import document_records, files_in, holds_documents, refusal
from evomesh.inputs.exports.nested import flattened
from evomesh.inputs.exports.prodigy import read_prodigy
from evomesh.inputs.files import PARQUET, WORKBOOKS, File, read_records
from evomesh.inputs.layout import Layout, plain
from evomesh.inputs.record import BadLine, InputRecord
from evomesh.inputs.schema import reference_by_field, typed
from evomesh.job import QUESTION, Job, check_unmixed, unknown_job
from evomesh.local_files.cache_dir import announce
from evomesh.task import Task
from evomesh.validation import parse_task, validated

BAD_ROWS_SHOWN = 5
_QUESTION_COLUMNS = {"instruction", "choices", "schema", "grader"}
UNITS = {".json": "item", **dict.fromkeys((*WORKBOOKS, *PARQUET), "row")}


@dataclass(frozen=True)
class Row:
    line: int
    task: Task
    values: Mapping[str, object] = field(default_factory=dict)  # every column, as the file has it
    job: Job | None = None  # which the task spells out

    @property
    def to_send(self) -> Task:
        """Gives the task as the pool takes it: with its job's name, if it has one."""
        if self.job is None:
            return self.task
        unsaid = {name: Task.model_fields[name].default for name in QUESTION}
        check = None if self.task.check == self.job.check else self.task.check
        return self.task.replace(**unsaid, job=self.job.name, check=check)


def read_tasks(
    path: File,
    defaults: Mapping[str, object],
    layout: Layout | None = None,
    webhooks: Collection[str] = (),
    known_jobs: Callable[[], Mapping[str, Job]] = dict,
    refuse: Callable[[str], object] = announce,
) -> list[Row]:
    """Reads and checks a file's tasks. `defaults` are fields for the rows that lack them.

    Of a folder of documents, each that cannot be read is told to `refuse`, and the rest go on.
    """
    layout, known_jobs = layout or Layout(), cache(known_jobs)
    usual = None
    if (name := defaults.get("job")) is not None:
        check_unmixed(validated(Task, {"prompt": "?", **defaults}))
        if (usual := known_jobs().get(str(name))) is None:
            raise UserError(unknown_job(str(name)))
    by_job: dict[str | None, list[InputRecord]] = {}
    problems: dict[int, str] = {}
    documents = files_in(path) if holds_documents(path) else None
    if documents is not None and layout.template is None:
        layout = replace(layout, prompt_column="text")
    records = (
        read_records(path, layout)
        if documents is None
        else document_records(documents, layout.encoding)
    )
    for entry in records:
        if isinstance(entry, BadLine):
            problems[entry.line] = entry.problem
        else:
            named = _name_in(entry, "job", layout)
            job = (known_jobs().get(named) if named else None) or usual
            by_job.setdefault(job.name if job else None, []).append(entry)
    rows: list[Row] = []
    for name, entries in by_job.items():
        job = known_jobs()[name] if name else None
        rows += _read_rows(path, entries, job, defaults, layout, webhooks, problems)
    rows.sort(key=lambda row: row.line)
    first_with_id: dict[str, Row] = {}
    for row in rows:
        try:
            _claim_id(row, first_with_id)
        except UserError as error:
            problems.setdefault(row.line, str(error))
    if documents is not None:
        for number, file in enumerate(documents.values(), start=1):
            if number in problems:
                refuse(refusal(file, problems[number]))
        rows = [replace(row, values={"file": row.values["file"]}) for row in rows]
    elif problems:
        raise UserError(report_bad_rows(path, problems))
    if not rows:
        raise UserError(f"{path} holds no tasks.")
    return rows


def _name_in(record: InputRecord, name: str, layout: Layout) -> str | None:
    """Reads the column `job` or `check`, which in most files means something else."""
    taken = (*layout.prompt_columns, *layout.ignored, layout.reference_column or "")
    named = next((cell for column, cell in record.values.items() if plain(column) == name), None)
    return named.strip() if isinstance(named, str) and name not in map(plain, taken) else None


def _read_rows(
    path: File,
    entries: list[InputRecord],
    job: Job | None,
    defaults: Mapping[str, object],
    layout: Layout,
    webhooks: Collection[str],
    problems: dict[int, str],
) -> list[Row]:
    """Reads the rows of one job, or of none, and adds the bad ones to `problems`."""
    if job:
        question = job.model_dump(
            mode="json", include={*QUESTION, "niche", "check"}, exclude_defaults=True
        )
        defaults = {**question, **defaults, "job": None}
    schema: Any = defaults.get("schema") or {}
    layout = replace(layout, answer_fields=tuple(schema.get("properties", ())))
    given = {name: value for name, value in defaults.items() if value is not None}
    records = []
    for entry in entries:
        if EXPORT_COLUMN in entry.values:  # an export's question gives way to the command's
            outdated = {*_QUESTION_COLUMNS, "niche"} if job else _QUESTION_COLUMNS & given.keys()
            entry = replace(
                entry, values={c: v for c, v in entry.values.items() if c not in outdated}
            )
        try:
            records.append(flattened(entry, layout, schema))
        except UserError as error:
            problems.setdefault(entry.line, str(error))
    columns = dict.fromkeys(column for record in records for column in record.values)
    topics = topic_columns(columns, layout)
    try:
        if records:
            check_named_columns(columns, layout)
        annotated, layout = read_prodigy(records, layout, given)
    except UserError as error:
        raise UserError(f"{path}: {error}.") from error
    match = cache(lambda own_columns: match_columns(own_columns, layout, topics))
    rows: list[Row] = []
    for record in annotated:
        try:
            task = parse_task(_fields(record, match(tuple(record.values)), layout, given))
            if (check := _name_in(record, "check", layout)) in own_graders(webhooks):
                task = task.replace(check=check)
            check_graders(task, webhooks)
            if job:  # a row may repeat its job's question, as an export's do, and no more
                same = {n: None for n in QUESTION if getattr(task, n) == getattr(job, n)}
                check_unmixed(task.model_copy(update={**same, "job": job.name}))
            rows.append(Row(record.line, task, record.values, job))
        except UserError as error:
            problems.setdefault(record.line, str(error))
    return rows


def _fields(
    record: InputRecord, columns: Mapping[str, str], layout: Layout, given: Mapping[str, Any]
) -> dict[str, object]:
    fields: dict[str, Any] = {**given, **task_fields(record, columns, layout, given.get("choices"))}
    source, schema = columns.get("reference", ""), given.get("schema") or {}
    if source in record.labels:
        fields |= record.labels[source].as_fields(fields, f"the column {source!r}")
    elif layout.answer_fields and "reference" not in fields:
        fields["reference"] = reference_by_field(record, schema, layout)
    elif record.from_table and isinstance(fields.get("reference"), str) and _is_scalar(schema):
        fields["reference"] = typed(str(record.values[source]), (), schema, record, layout)
    fields |= record.stated
    return fields | {"reference": with_dates_read(fields.get("reference"), schema, layout)}


def _is_scalar(schema: Mapping[str, Any]) -> bool:
    return schema.get("type") in ("number", "integer") or "format" in schema


def _claim_id(row: Row, first_with_id: dict[str, Row]) -> None:
    if row.task.id is None:
        return
    first = first_with_id.setdefault(row.task.id, row)
    if first.task != row.task:
        raise UserError(
            f"line {first.line} has the same id but a different task; "
            "pass --ignore id if that column does not name tasks"
        )


def report_bad_rows(path: File, problems: Mapping[int, str]) -> str:
    unit = "file" if holds_documents(path) else UNITS.get(path.suffix.lower(), "line")
    where = f"{path}, {unit}"
    shown = [(line, problems[line].rstrip(".")) for line in sorted(problems)[:BAD_ROWS_SHOWN]]
    report = [f"{where} {shown[0][0]}: {shown[0][1]}."]
    if len(problems) > BAD_ROWS_SHOWN and len(set(problems.values())) == 1:
        return f"{report[0]} The same goes for {len(problems) - 1} more."
    for (_, before), (line, problem) in pairwise(shown):
        report.append(f"{where} {line}: {'the same' if problem == before else problem}.")
    if rest := len(problems) - len(shown):
        report.append(f"... and {rest} more bad {'row' if rest == 1 else 'rows'}.")
    return "\n".join(report)
