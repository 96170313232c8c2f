"""Puts a ' before text that a spreadsheet would run as a formula, and takes it off again."""

import re

_FORMULA = re.compile(r"'*+(?:[\t\r]|\s*[-+=@\uff0d\uff0b\uff1d\uff20])")
_NUMBER = re.compile(r"[-+]?[0-9]+([.,][0-9]+)*%?")


def escaped(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def unescaped(cell: str) -> str:
    return cell[1:].strip() if cell.startswith("'") and escaped(cell[1:]) == cell else cell
