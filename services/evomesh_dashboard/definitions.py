"""Turns a job's definition into the texts of its form, and back."""

import json
from collections.abc import Callable, Mapping

from evomesh.errors import UserError
from evomesh.job import JobDefinition
from evomesh.validation import decode_fields, validated

DESCRIBED_BY = " = "


def as_texts(job: JobDefinition) -> dict[str, str]:
    return {
        "instruction": job.instruction or "",
        "choices": "\n".join(_lines(job)),
        "schema": json.dumps(job.json_schema, indent=2) if job.json_schema else "",
        "max_error": "" if job.max_error is None else f"{100 * job.max_error:g}",
    }


def edited(job: JobDefinition, texts: Mapping[str, str]) -> JobDefinition:
    """What was not touched stays exactly as it is, since any change makes a new version."""
    fields, before = job.model_dump(mode="json", by_alias=True), as_texts(job)
    readers: dict[str, Callable[[str], object]] = {
        "instruction": str,
        "choices": lambda text: _choices(job, text),
        "schema": lambda text: decode_fields(text.encode(), "schema"),
        "max_error": _share,
    }
    for name, text in texts.items():
        if text != before[name]:
            fields[name] = readers[name](text.strip()) if text.strip() else None
    return validated(JobDefinition, fields)


def _lines(job: JobDefinition) -> dict[str, tuple[str, str]]:
    described = job.choices if isinstance(job.choices, dict) else dict.fromkeys(job.choices, "")
    pairs = described.items()
    return {" ".join(DESCRIBED_BY.join(filter(None, pair)).split()): pair for pair in pairs}


def _choices(job: JobDefinition, text: str) -> object:
    known, described = _lines(job), dict[str, str]()
    for line in filter(None, map(str.strip, text.splitlines())):
        head, _, rest = line.partition(DESCRIBED_BY)
        label, description = known.get(line) or (head.strip(), rest.strip())
        if label in described:
            raise UserError(f"The label {label!r:.200} is listed twice.")
        described[label] = description
    return described if any(described.values()) else list(described)


def _share(text: str) -> float:
    try:
        percent = float(text.removesuffix("%").replace(",", "."))
    except ValueError:
        percent = 0
    if not 0.1 <= percent < 100:
        raise UserError("The error bound is a percentage from 0.1 to under 100, such as 2.")
    return round(percent / 100, 9)
