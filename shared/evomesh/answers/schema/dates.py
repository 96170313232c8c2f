"""Reads dates and times as people write them. Nothing is guessed: a text may have two readings."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime, time

# Only a known order tells a year of two digits from a day.
DATE_ORDERS = {
    "dmy": ("%d %m %Y", "%d %m %y", "%d %b %y", "%d %B %y"),
    "mdy": ("%m %d %Y", "%m %d %y", "%d %b %y", "%b %d %y", "%B %d %y"),
}
_EITHER_ORDER = ("%d %m %Y", "%m %d %Y")
_PLAIN_DAYS = ("%Y %m %d", "%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y", "%Y %b %d", "%Y %B %d")
_CLOCKS = ("%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I%p", "%I:%M%p", "%I:%M:%S%p")
_CLOCK = re.compile(r"(?:[\sT]|^)(\d\d?(?::\d\d|\s?[AP]\.?M\b).*)")
_FILLER = re.compile(
    r"^(?:MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*|(?<=\d)(?:ST|ND|RD|TH)\b|\b(?:THE|OF|AT)\b"
    r"|(?<=\bSEP)T\b|[-/.,年月日]"
)


def moments_in(text: str, order: str | None = None) -> set[datetime]:
    """Gives each moment that a whole date, with or without a time, may mean."""
    day, *rest = _CLOCK.split(text.strip().upper(), maxsplit=1)
    if (clock := time_in(rest[0]) if rest else time()) is None:
        return set()
    day = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3", " ".join(_FILLER.sub(" ", day).split()))
    layouts = (*_PLAIN_DAYS, *(DATE_ORDERS[order] if order else _EITHER_ORDER))
    return {datetime.combine(one.date(), clock) for one in _readings(day, layouts)}


def time_in(text: str) -> time | None:
    text = re.sub(r"\s|(?<=[APM])\.", "", text.upper())
    text = re.sub(r"(?:UTC|GMT)(?=[-+])", "", re.sub(r"(?:UTC|GMT)$", "Z", text))
    layouts = (clock + zone for clock in _CLOCKS for zone in ("", "%z"))
    return next((one.timetz() for one in _readings(text, layouts)), None)


def day_of(moment: datetime) -> date | None:
    """Gives its date, unless that would drop a time."""
    return moment.date() if moment.time() == time() else None


def _readings(text: str, layouts: Iterable[str]) -> list[datetime]:
    found = []
    for layout in layouts:
        with suppress(ValueError):
            found.append(datetime.strptime(text, layout))
    return found
