"""Templates, and the filters and values that they use."""

import json
import re
import time

from evomesh.messages.work import PASSING_REWARD
from evomesh.pages import html_templates
from evomesh.savings import money
from evomesh_dashboard.address import link
from evomesh_dashboard.answer_fields import in_box, least_certain

NONE = "\N{EN DASH}"
PALETTE = {
    "text": "#1c2030",
    "muted": "#656c82",
    "line": "#e4e6ee",
    "accent": "#4653d6",
    "good": "#0b7f62",
    "warn": "#a36200",
    "bad": "#cf2f45",
    "message": "#f2711c",
}
SERIES = ("#5563e8", "#12a594", "#b053d6", "#2b9fe0", "#7ea32b", "#d99a06", "#e2608f", "#a1765a")


def render(name: str, /, **values: object) -> str:
    return _templates.get_template(f"{name}.html").render(values)


def colour(place: int) -> str:
    return SERIES[place % len(SERIES)]


def whole(number: float | None) -> str:
    return NONE if number is None else f"{number:,.0f}"


def percent(share: float | None) -> str:
    return NONE if share is None else f"{share:.0%}"


def remembered(remark: str) -> list[str]:
    """Gives the ids of the lessons that an agent's remark lists."""
    listed = re.fullmatch(r"Remembers (\w+(?:, \w+)*)\.", remark)
    return listed[1].split(", ") if listed else []


def counted(number: int | None, noun: str) -> str:
    return f"{whole(number)} {noun}{'' if number == 1 else 's'}"


def when(seconds: float) -> str:
    moment = time.localtime(seconds)
    is_today = moment[:3] == time.localtime()[:3]
    return time.strftime("%H:%M:%S" if is_today else "%b %d, %H:%M", moment)


def as_cell(value: object) -> str:
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False, default=str)
    return "" if value is None else str(value)


def by_number(agent_id: str) -> tuple[int, str]:
    """a99 comes before a100."""
    return len(agent_id), agent_id


_templates = html_templates("evomesh_dashboard")
_templates.filters |= {"whole": whole, "percent": percent, "counted": counted, "when": when}
_templates.filters |= {"money": money, "remembered": remembered, "in_box": in_box}
_templates.filters |= {"as_cell": as_cell}
_templates.globals |= {"link": link, "least_certain": least_certain}
_templates.globals |= {"NONE": NONE, "PASSING": PASSING_REWARD, "colour": colour, **PALETTE}
