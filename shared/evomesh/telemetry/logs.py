"""One JSON object a line: on standard error, or where services share a process, in a file each."""

import contextlib
import json
import logging
import traceback
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, TextIO

import nats.errors
import redis.exceptions
from pydantic import ValidationError

from evomesh.errors import AtLimit, RemoteError, Unavailable, UserError
from evomesh.hosting import resources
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

log = logging.getLogger(__name__)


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
    logging.basicConfig(level=logging.WARNING, handlers=[_handler(service, None)], force=True)
    logging.captureWarnings(True)


def log_to_file(service: str, file: TextIO) -> logging.Logger:
    """Makes a log outside the process's tree of loggers, for `diverting_records`."""
    own = logging.Logger(service)
    own.addHandler(_handler(service, file))
    return own


@contextlib.contextmanager
def diverting_records() -> Iterator[None]:
    """Sends each record that is made inside a service to that service's log alone.

    Only the record factory sees those of libraries too, with no change to the host's loggers.
    """
    earlier = logging.getLogRecordFactory()

    def divert(*arguments: Any, **options: Any) -> logging.LogRecord:
        record, owner = earlier(*arguments, **options), resources.current.get()
        if owner is not resources.OF_PROCESS:
            # A library's chatter may quote a prompt.
            is_ours = record.name.startswith("evomesh")
            if record.levelno >= (logging.INFO if is_ours else logging.WARNING):
                owner.log.handle(record)
            record.levelno = logging.NOTSET - 1  # below the level of any handler
        return record

    logging.setLogRecordFactory(divert)
    try:
        yield
    finally:
        if logging.getLogRecordFactory() is divert:
            logging.setLogRecordFactory(earlier)


def log_ending(error: BaseException) -> None:
    """Says why a service ended. Python's own traceback could quote a prompt."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, UserError | Unavailable):
        log.critical(str(error))
    else:
        log.critical("Ended by %s", error, exc_info=error)


def _handler(service: str, stream: TextIO | None) -> logging.Handler:
    for package in ("evomesh", f"evomesh_{service}"):
        logging.getLogger(package).setLevel(logging.INFO)
    handler = logging.StreamHandler(stream)
    handler.setFormatter(JsonLines(service))
    return handler
