"""Column types that mean the same in SQLite and PostgreSQL."""

import re
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import BigInteger, Dialect, Integer, Text, TypeDecorator

RowId = BigInteger().with_variant(Integer, "sqlite")  # SQLite numbers only an INTEGER key
# A lone U+FFFF stands for NUL. Further noncharacters escape what would be read as that.
_STORED = {"\0\ufdd0": "\uffff\ufdd0\ufdd2", "\uffff": "\uffff\ufdd0\ufdd1", "\0": "\uffff"}
_MEANT = {stored: meant for meant, stored in _STORED.items()}


class UserText(TypeDecorator[str]):
    """Any text. PostgreSQL refuses NUL, so a noncharacter stands for it."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and _translated(value, _STORED)

    def process_result_value(self, value: str | None, dialect: Dialect) -> str | None:
        return value and _translated(value, _MEANT)


def _translated(text: str, table: dict[str, str]) -> str:
    if "\0" not in text and "\uffff" not in text:
        return text
    return re.sub("|".join(table), lambda found: table[found[0]], text)


class Json(TypeDecorator[Any]):
    """A value of one pydantic type, as JSON text."""

    impl = Text
    cache_ok = True

    def __init__(self, kind: Any) -> None:
        super().__init__()
        self.kind = kind
        self._adapter: TypeAdapter[Any] = TypeAdapter(kind)

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else self._adapter.dump_json(value).decode()

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return None if value is None else self._adapter.validate_json(value)
