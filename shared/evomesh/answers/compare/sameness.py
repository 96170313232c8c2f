"""Tells whether two answers are the same. Votes are counted and answers graded by these rules."""

from pydantic import JsonValue

from evomesh.answers.compare.algebra import equivalent
from evomesh.answers.compare.values import comparable
from evomesh.answers.parse.numbers import plain_number, same_number
from evomesh.answers.parse.tool_calls import calls_in
from evomesh.answers.parse.wording import normalised
from evomesh.answers.schema.time_limit import time_limit
from evomesh.answers.schema.validator import canonical
from evomesh.answers.spec.form import AnswerForm


@time_limit()
def same_calls(a: str, b: str, form: AnswerForm) -> bool:
    """Tells whether both answers make the same tool calls, in any order."""
    first, second = calls_in(a, form.tools), calls_in(b, form.tools)
    if first is None or second is None or form.tools is None:
        return False
    schemas = {tool.name: tool.parameters for tool in form.tools.functions}
    x, y = (
        sorted(
            (call.name, canonical(comparable(call.arguments, schemas.get(call.name))))
            for call in calls.tool_calls
        )
        for calls in (first, second)
    )
    return x == y


async def same_math(reference: str, answer: str) -> bool:
    """Tells whether the answer has the reference's value.

    Not symmetric: "x + 1 = 0" may answer a reference of 0, but 0 is not that equation.
    """
    if reference == answer:
        return True
    x, y = plain_number(reference), plain_number(answer)
    if x is not None and y is not None:
        return same_number(x, y)
    # As formulas, "listen" and "silent" are one product.
    words = normalised(reference), normalised(answer)
    if all(len(word) > 2 and word.replace(" ", "").isalpha() for word in words):
        return words[0] == words[1]
    return await equivalent(reference if x is None else f"{x:f}", answer if y is None else f"{y:f}")


def json_difference(expected: JsonValue, given: JsonValue, path: str = "$") -> str | None:
    """Finds the path of the first difference. Keys have no order, and 1 is 1.0 but not true."""
    if isinstance(expected, dict) and isinstance(given, dict):
        if odd := expected.keys() ^ given.keys():
            return f"{path}.{min(odd)}"
        pairs = [(value, given[key], f"{path}.{key}") for key, value in expected.items()]
    elif isinstance(expected, list) and isinstance(given, list) and len(expected) == len(given):
        pairs = [(value, given[n], f"{path}[{n}]") for n, value in enumerate(expected)]
    else:
        same = expected == given and isinstance(expected, bool) == isinstance(given, bool)
        return None if same else path
    return next(filter(None, (json_difference(*pair) for pair in pairs)), None)
