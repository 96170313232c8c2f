"""Reads and writes a file of jobs, and finds the jobs that a task file names."""

import json
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path

from evomesh.client import Client
from evomesh.config.custom_graders import check_graders
from evomesh.config.settings import load_settings
from evomesh.errors import UserError
from evomesh.inputs.files import read_bytes, text_lines
from evomesh.inputs.schema import read_schema
from evomesh.job import QUESTION, Job, JobDefinition
from evomesh.local_files.cache_dir import announce
from evomesh.task import Task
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


async def tell_of_similar(client: Client, asked: Task | JobDefinition) -> None:
    """Says so if a question nearly matches a known job's, whose evidence it would go without."""
    if not (asked.instruction or asked.choices or asked.json_schema):
        return
    question = JobDefinition(**{name: getattr(asked, name) for name in QUESTION})
    try:
        similar = await client.similar_jobs(question)
    except UserError:  # only an admin may ask, and only one could act on it
        return
    for job in similar[:1]:
        whose = f"the job {job.name}" if job.name else f"a job without a name ({job.digest})"
        how = (
            f"put this definition under [{job.name}] in your file of jobs, run `evomesh jobs apply "
            f"FILE`, and pass --job {job.name}"
            if job.name
            else f"put this definition in a file of jobs, run `evomesh jobs apply FILE --inherit "
            f"{job.digest}`, and pass --job"
        )
        announce(
            f"This question nearly matches {whose}, whose {job.cases:,} cases do not count for it. "
            f"To carry them over, {how}."
        )


def _definition(fields: object, folder: Path) -> JobDefinition:
    if not isinstance(fields, dict):
        raise UserError("it must be a table under a heading, such as [triage]")
    if isinstance(schema := fields.get("schema"), str):
        is_json = schema.lstrip().startswith("{")
        read = decode_fields(schema.encode(), "schema") if is_json else read_schema(folder / schema)
        fields = fields | {"schema": read}
    return validated(JobDefinition, fields)
