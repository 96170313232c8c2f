"""Holds what the user says about a file whose columns do not speak for themselves."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from evomesh.answers.schema.dates import DATE_ORDERS
from evomesh.errors import UserError

# A shell leaves \n as two characters.
_SPECIAL = re.compile(r"\{\{|\}\}|\\n|\{([^{}]+)\}")
_ESCAPES = {"{{": "{", "}}": "}", "\\n": "\n"}


@dataclass(frozen=True)
class Layout:
    template: str | None = None
    prompt_column: str | None = None
    reference_column: str | None = None
    reference_separator: str | None = None
    ignored: tuple[str, ...] = ()
    sheet: str | None = None
    decimal_mark: str | None = None
    encoding: str | None = None
    answer_fields: tuple[str, ...] = ()  # the properties of --schema
    # (40) and 40- are negative. Not in the repr, which names the unfinished runs of older versions.
    accounting: bool = field(default=False, repr=False)
    date_order: str | None = field(default=None, repr=False)
    metadata_column: str | None = field(default=None, repr=False)
    undecided: bool = field(default=False, repr=False)  # the user has yet to pick the columns

    def __post_init__(self) -> None:
        if self.decimal_mark not in (None, ",", "."):
            raise UserError("--decimal-mark must be ',' or '.'.")
        if self.date_order not in (None, *DATE_ORDERS):
            raise UserError("--date-order must be dmy or mdy.")
        if self.template is not None and self.prompt_column:
            raise UserError("Pass --template or --prompt-column, not both.")
        if self.template is not None and not self.prompt_columns:
            raise UserError("--template must name a column in braces, as in '{question}'.")
        if plain(self.metadata_column or "") in self.prompt_columns:
            raise UserError("No model is shown the metadata, so it cannot be part of the prompt.")
        path = plain(self.reference_column or "").replace("[", ".") + "."
        if any(path.startswith(f"{shown.replace('[', '.')}.") for shown in self.prompt_columns):
            raise UserError(
                f"The column {self.reference_column!r} cannot be both the reference and part of "
                "the prompt, since the agents would see the answer."
            )

    @cached_property
    def prompt_columns(self) -> tuple[str, ...]:
        """Lists the columns that the user named for the prompt."""
        named = [self.prompt_column or "", *_SPECIAL.findall(self.template or "")]
        return tuple(plain(name) for name in named if name)

    def field_in(self, column: str) -> tuple[str, ...]:
        """Returns the path of the answer's field in this column, as in customer.name, if any."""
        if self.reference_column or plain(column) in (
            *self.prompt_columns,
            *map(plain, self.ignored),
        ):
            return ()
        names = {plain(name): name for name in self.answer_fields}
        first, *rest = [column] if plain(column) in names else column.split(".")
        return (names[plain(first)], *rest) if plain(first) in names else ()

    def filled_template(self, values: Mapping[str, object]) -> str:
        """Fills the template; blank if all its columns are. A cell is never read as a template."""
        texts = {
            plain(column): _as_text(value, "\n\n")
            for column, value in values.items()
            if plain(column) in self.prompt_columns
        }
        if missing := [name for name in self.prompt_columns if name not in texts]:
            raise UserError(f"--template names {listed(missing)}, which this row lacks")
        if not any(text.strip() for text in texts.values()):
            return ""
        return _SPECIAL.sub(
            lambda found: texts.get(plain(found[1]), "") if found[1] else _ESCAPES[found[0]],
            self.template or "",
        )


def plain(column: str) -> str:
    """Returns a column's name, whatever its letter case and spacing."""
    return re.sub(r"[\s-]+", "_", column.strip().lower())


def listed(names: Iterable[str], most: int = 12) -> str:
    shown = [repr(name[:40]) for name in names if name]
    return ", ".join(shown if len(shown) <= most else [*shown[:most], "..."]) or "none"


def _as_text(value: object, between_groups: str = "\n") -> str:
    """Writes a value as text: a line for each item, and a paragraph for each inner list."""
    match value:
        case None:
            return ""
        case list():
            grouped = any(isinstance(item, list | dict) for item in value)
            return (between_groups if grouped else "\n").join(_as_text(v).strip() for v in value)
        case dict():
            return "\n".join(f"{name}: {_as_text(item)}" for name, item in value.items())
    return str(value)
