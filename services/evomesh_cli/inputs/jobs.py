"""Reads and writes a file of jobs, and finds the jobs that a task file names."""

import json
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path

from evomesh.config.custom_graders import check_graders
from evomesh.config.settings import load_settings
from evomesh.errors import UserError
from evomesh.inputs.files import read_bytes, text_lines
from evomesh.inputs.schema import read_schema
from evomesh.job import Job, JobDefinition
from evomesh.validation import check_job, decode_fields, validated
from evomesh_launcher.attach import consult


def read_jobs(path: Path) -> dict[str, JobDefinition]:
    """Checks the whole file, so that a bad one changes nothing."""
    try:
        tables = tomllib.loads("".join(text_lines(read_bytes(path), path)))
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{path} is not valid TOML: {error}.") from error
    if not tables:
        raise UserError(f"{path} holds no jobs.")
    jobs, graders = {}, load_settings().graders
    for name, fields in tables.items():
        try:
            jobs[name] = _definition(fields, path.parent)
            check_job(name, jobs[name])
            check_graders(jobs[name], graders)
        except UserError as error:
            raise UserError(f"{path}, job {name[:64]!r}: {str(error).rstrip('.')}.") from error
    return jobs


def as_toml(jobs: Iterable[Job]) -> str:
    import tomlkit  # only this needs it

    tables = {}
    for job in jobs:
        tables[job.name] = job.definition.model_dump(mode="json", exclude_defaults=True)
        if job.json_schema is not None:  # TOML has no null, and would reorder a schema's keys
            text = json.dumps(job.json_schema, indent=2).replace("'''", r"\u0027" * 3)
            tables[job.name]["schema"] = tomlkit.string(text, literal=True, multiline=True)
    return tomlkit.dumps(tables)


def known_jobs() -> Mapping[str, Job]:
    """Asks the pool for its jobs. A home that never held one has none, and is left as it is."""
    settings = load_settings()
    if not (settings.gateway_url or settings.folder.format_file.exists()):
        return {}
    return {job.name: job for job in consult(lambda client: client.named_jobs())}


def _definition(fields: object, folder: Path) -> JobDefinition:
    if not isinstance(fields, dict):
        raise UserError("it must be a table under a heading, such as [triage]")
    if isinstance(schema := fields.get("schema"), str):
        is_json = schema.lstrip().startswith("{")
        read = decode_fields(schema.encode(), "schema") if is_json else read_schema(folder / schema)
        fields = fields | {"schema": read}
    return validated(JobDefinition, fields)
