"""Reads plain numbers, however they are written: `$1,200.50`, `29.`, `1.5 million`, `three`."""

import re
from decimal import Decimal

_SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
NUMBER_WORDS = (
    *("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"),
    *("eleven", "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen"),
    *("eighteen", "nineteen", "twenty"),
)
_DRESS = re.compile(r"\\?\$|[€£¥₹]|\\!")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(?:(?:,|\{,\}|\\,| )\d{3})++(?:\.\d*)?")
# A leading zero marks a code, such as a postcode, not a number.
_NUMBER = re.compile(
    r"([-+]?(?:(?:0|[1-9]\d{0,999})(?:\.\d{0,999})?|\.\d{1,999})(?:e[-+]?\d{1,3})?)\.?"
    rf"(?: ({'|'.join(_SCALES)}))?",
    re.ASCII,
)
# Dashes that stand for a minus, and the full-width forms of East Asian spreadsheets.
_AS_ASCII = dict.fromkeys([*range(0x2010, 0x2014), 0x2212], ord("-")) | {
    wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)
}
_AMOUNT = r"[$€£¥₹]?\s?\.?\d(?:[\d.,']|\s(?=\d{3}))*+\s?[%€]?"
_ACCOUNTING = re.compile(rf"([$€£¥₹]?)\s*+(?:\(\s?({_AMOUNT})\s?\)|({_AMOUNT})-)(\s?[%€])?")
_FLOAT_NOISE = Decimal("1e-12")


def plain_number(text: str) -> Decimal | None:
    text = text.translate(_AS_ASCII).lower().replace(",\\! ", ",")
    text = " ".join(_DRESS.sub("", text).split())
    if text in NUMBER_WORDS:
        return Decimal(NUMBER_WORDS.index(text))
    if _GROUPED.fullmatch(text.removesuffix(".")):
        text = re.sub(r"[,{}\\ ]", "", text)
    if not (number := _NUMBER.fullmatch(text)):
        return None
    return Decimal(number[1]) * _SCALES[number[2]] if number[2] else Decimal(number[1])


def with_leading_minus(text: str) -> str | None:
    """Rewrites an accountant's negative number, `(40)` or `40-`, as -40. None for other text."""
    if not (found := _ACCOUNTING.fullmatch(text.translate(_AS_ASCII).strip())):
        return None
    currency, bracketed, trailed, unit = found.groups("")
    return f"-{currency}{(bracketed or trailed).strip()}{unit}"


def same_number(a: Decimal, b: Decimal) -> bool:
    """Tells whether two numbers are equal but for noise, as in 0.30000000000000004."""
    if a == a.to_integral_value() and b == b.to_integral_value():
        return a == b
    return abs(a - b) <= _FLOAT_NOISE * min(abs(a), abs(b), Decimal(1000))
