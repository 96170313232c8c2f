"""The values of `format` that are checked, and how a text that misses one is respelt."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from ipaddress import IPv4Address, IPv6Address
from uuid import UUID

from pydantic import AnyUrl, TypeAdapter
from pydantic_core import to_jsonable_python

from evomesh.answers.schema.dates import day_of, moments_in, time_in

_LONGEST_RESPELT = 100
_DAY = r"\d{4}-\d\d-\d\d"
# RFC 3339 wants a zone. But a text seldom gives one, and none must be made up.
_TIME = r"\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[-+]\d\d:\d\d)?"
_LABEL = r"(?!-)[a-zA-Z\d-]{1,63}(?<!-)"
_duration = TypeAdapter(timedelta).validate_python


@dataclass(frozen=True)
class Format:
    example: str
    shape: str
    parse: Callable[[str], object] = str
    guess: Callable[[str], object] = lambda _: None  # reads other spellings

    def value_of(self, text: str) -> object:
        """Gives what a text in this format stands for, or None for any other text."""
        with suppress(ValueError, OverflowError):
            return self.parse(text) if re.fullmatch(self.shape, text, re.ASCII) else None
        return None

    def respelt(self, text: str) -> str | None:
        """Writes the text in this format, if it can mean only one thing."""
        with suppress(ValueError, OverflowError):
            value = self.guess(text) if len(text) <= _LONGEST_RESPELT else None
            written = text.strip() if value is None else str(to_jsonable_python(value))
            return None if self.value_of(written) is None else written
        return None


def _moment(text: str) -> datetime:
    [moment] = moments_in(text)
    return moment


def _in_utc(text: str) -> datetime:
    moment = datetime.fromisoformat(text)
    return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)


def _clock(text: str) -> time:
    return _in_utc(f"2000-01-02T{text}").timetz()


def _span(text: str) -> timedelta | None:
    return None if re.fullmatch(r"\s*\d+:\d+\s*", text) else _duration(text)  # hours or minutes?


_UUID = Format("123e4567-e89b-42d3-a456-426614174000", r"\w{8}(?:-\w{4}){3}-\w{12}", UUID, UUID)
FORMATS = {
    "date": Format("2031-12-25", _DAY, date.fromisoformat, lambda text: day_of(_moment(text))),
    "date-time": Format("2031-12-25T17:30:00", f"{_DAY}T{_TIME}", _in_utc, _moment),
    "time": Format("17:30:00", _TIME, _clock, time_in),
    "duration": Format("P2DT1H30M", r"-?P[\dYMWDTHS.]+", _duration, _span),
    "email": Format("name@example.com", r"[^@\s<>:,]+@[^@\s<>,]+(?<!\.)"),
    "hostname": Format("example.com", rf"(?=.{{1,254}}$){_LABEL}(?:\.{_LABEL})*\.?", str.lower),
    "ipv4": Format("192.0.2.1", r"\S+", IPv4Address),
    "ipv6": Format("2001:db8::1", r"\S+", IPv6Address),
    "uri": Format("https://example.com/page", r"\S+", TypeAdapter(AnyUrl).validate_python),
    **dict.fromkeys(("uuid", *(f"uuid{version}" for version in range(1, 9))), _UUID),
}
