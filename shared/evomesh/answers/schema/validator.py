"""Extends jsonschema's validators so that every keyword keeps to the time limit."""

import json
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from fractions import Fraction
from functools import partial
from typing import Any

from jsonschema import FormatChecker, TypeChecker, ValidationError, validators
from jsonschema.protocols import Validator
from pydantic import JsonValue

from evomesh.answers.schema.formats import FORMATS
from evomesh.answers.schema.patterns import compiled, matches
from evomesh.answers.schema.time_limit import TooSlow, seconds_left

Keyword = Callable[[Any, Any, Any, Any], Iterable[ValidationError] | None]
_MAX_UNEVALUATED = 3000  # members; those two keywords take quadratic time


def validator_class(schema: dict[str, Any]) -> type[Validator]:
    """Returns the validator of the schema's draft; by default, of the latest."""
    return validators.validator_for(schema, _LATEST)


def canonical(value: JsonValue) -> str:
    """Writes a value so that equal values have the same text. 1 is 1.0, but not true."""
    match value:
        case dict():
            fields = (f"{json.dumps(key)}:{canonical(value[key])}" for key in sorted(value))
            return f"{{{','.join(fields)}}}"
        case list():
            return f"[{','.join(map(canonical, value))}]"
        case float() if value.is_integer():
            return str(int(value))
    return repr(value)


def _pattern(_: Any, pattern: str, instance: Any, __: Any) -> Iterator[ValidationError]:
    if isinstance(instance, str) and not matches(pattern, instance):
        yield ValidationError(f"{instance!r:.80} does not match {pattern!r}")


def _pattern_properties(
    validator: Any, by_pattern: dict[str, Any], instance: Any, _: Any
) -> Iterator[ValidationError]:
    for pattern, schema in by_pattern.items() if isinstance(instance, dict) else ():
        for key, value in instance.items():
            if matches(pattern, key):
                yield from validator.descend(value, schema, path=key, schema_path=pattern)


def _unique_items(_: Any, unique: bool, instance: Any, __: Any) -> Iterator[ValidationError]:
    if unique and isinstance(instance, list) and len(set(map(canonical, instance))) < len(instance):
        yield ValidationError(f"{instance!r:.120} has non-unique elements")


def _multiple_of(validator: Any, step: Any, instance: Any, _: Any) -> Iterator[ValidationError]:
    if validator.is_type(instance, "number") and _as_written(instance) % _as_written(step):
        yield ValidationError(f"{instance!r:.80} is not a multiple of {step}")


def _as_written(number: float) -> Fraction:
    """Takes 19.99 for the decimal that the JSON holds, and not for the nearest binary fraction."""
    return Fraction(Decimal(repr(number)) if isinstance(number, float) else number)


def _check_format(name: str, instance: object) -> bool:
    if isinstance(instance, str) and FORMATS[name].value_of(instance) is None:
        raise ValueError(f"write it in the form {FORMATS[name].example}")
    return True


def _additional_properties(stock: Keyword) -> Keyword:
    def check(validator: Any, allowed: Any, instance: Any, schema: Any) -> Any:
        if isinstance(instance, dict) and (patterns := schema.get("patternProperties")):
            matched = {key: True for key in instance if any(matches(p, key) for p in patterns)}
            schema = {"properties": schema.get("properties", {}) | matched}
        return stock(validator, allowed, instance, schema)

    return check


def _unevaluated(stock: Keyword) -> Keyword:
    def check(validator: Any, allowed: Any, instance: Any, schema: Any) -> Any:
        if isinstance(instance, dict | list) and len(instance) > _MAX_UNEVALUATED:
            raise TooSlow
        return stock(validator, allowed, instance, schema)

    return check


def _branches(stock: Keyword) -> Keyword:
    def check(validator: Any, branches: Any, instance: Any, schema: Any) -> Any:
        # `false` has no keyword that would look at the time.
        spelt_out: list[Any] = [{"not": {}} if branch is False else branch for branch in branches]
        return stock(validator, spelt_out, instance, schema)

    return check


def _timed(keyword: Keyword) -> Keyword:
    def check(*arguments: Any) -> Iterator[ValidationError]:
        seconds_left()
        for error in keyword(*arguments) or ():
            seconds_left()
            yield error

    return check


def _is_boolean(_: TypeChecker, instance: object) -> bool:
    seconds_left()  # the unevaluated keywords ask this of each subschema that they walk
    return isinstance(instance, bool)


def _extended(draft: Any) -> type[Validator]:
    own = {"pattern": _pattern, "patternProperties": _pattern_properties}
    keywords = draft.VALIDATORS | own | {"uniqueItems": _unique_items}
    keywords |= {name: _multiple_of for name in ("multipleOf", "divisibleBy") if name in keywords}
    for names, wrap in (
        (("additionalProperties",), _additional_properties),
        (("unevaluatedProperties", "unevaluatedItems"), _unevaluated),
        (("anyOf", "oneOf"), _branches),
    ):
        keywords |= {name: wrap(keywords[name]) for name in names if name in keywords}
    # A version registers it for its draft. Otherwise a subschema's $schema would escape from it.
    extended: type[Validator] = validators.extend(  # type: ignore[no-untyped-call]
        draft,
        {name: _timed(keyword) for name, keyword in keywords.items()},
        version=draft.__name__,
        type_checker=draft.TYPE_CHECKER.redefine("boolean", _is_boolean),
    )
    return extended


ANSWER_FORMATS = FormatChecker(formats=())
for _name in FORMATS:
    ANSWER_FORMATS.checks(_name, raises=ValueError)(partial(_check_format, _name))

# For checking a schema itself.
PATTERN_FORMAT = FormatChecker(formats=())
PATTERN_FORMAT.checks("regex", raises=ValueError)(
    lambda pattern: not isinstance(pattern, str) or bool(compiled(pattern))
)

*_, _LATEST = map(
    _extended,
    (
        *(validators.Draft3Validator, validators.Draft4Validator, validators.Draft6Validator),
        *(validators.Draft7Validator, validators.Draft201909Validator),
        validators.Draft202012Validator,
    ),
)
