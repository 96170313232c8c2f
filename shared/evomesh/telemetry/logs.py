"""One JSON object a line, on standard error."""

import json
import logging
import traceback
from datetime import UTC, datetime

import nats.errors
import redis.exceptions
from pydantic import ValidationError

from evomesh.errors import AtLimit, RemoteError, Unavailable
from evomesh.telemetry import spans
from evomesh.telemetry.task_context import current_task

# These speak of the system. Any other error may quote the value that it choked on.
QUOTABLE = (
    AtLimit,
    Unavailable,
    RemoteError,
    OSError,
    ImportError,
    nats.errors.Error,
    redis.exceptions.ConnectionError,
    redis.exceptions.TimeoutError,
)


def describe(error: BaseException) -> str:
    name = type(error).__name__
    if isinstance(error, ValidationError):
        return f"{name}: {error.title} ({', '.join(one['type'] for one in error.errors()[:5])})"
    return f"{name}: {error}" if isinstance(error, QUOTABLE) and str(error) else name


class JsonLines(logging.Formatter):
    def __init__(self, service: str) -> None:
        super().__init__()
        self._service = service

    def format(self, record: logging.LogRecord) -> str:
        if isinstance(record.args, tuple):
            record.args = tuple(
                describe(one) if isinstance(one, BaseException) else one for one in record.args
            )
        line: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "service": self._service,
            "pid": record.process,
            # Below its first line, asyncio prints the objects that were involved.
            "message": record.getMessage().partition("\n")[0],
        }
        if key := current_task.get():
            line["task"] = key.partition(":")[0]
            if trace_id := spans.exported_trace_id(key):
                line["trace_id"] = trace_id
        if record.exc_info and (error := record.exc_info[1]):
            line["error"] = describe(error)
            frames = traceback.extract_tb(error.__traceback__)
            line["stack"] = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
        return json.dumps(line)


def log_as_json(service: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines(service))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    for package in ("evomesh", f"evomesh_{service}"):
        logging.getLogger(package).setLevel(logging.INFO)
