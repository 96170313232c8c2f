"""Tells whether two answers are the same. Votes are counted and answers graded by these rules."""

import ast
from contextlib import suppress

from pydantic import JsonValue

from evomesh.answers.compare.algebra import equivalent
from evomesh.answers.compare.values import comparable
from evomesh.answers.parse.json_text import parse_json
from evomesh.answers.parse.numbers import plain_number, same_number
from evomesh.answers.parse.python_text import parsed
from evomesh.answers.parse.reading import read_answer
from evomesh.answers.parse.statements import statements, undecorated
from evomesh.answers.parse.tool_calls import calls_in
from evomesh.answers.parse.wording import normalised, same_words
from evomesh.answers.schema.time_limit import time_limit
from evomesh.answers.schema.validator import canonical
from evomesh.answers.spec.form import AnswerForm


async def same_answer(a: str, b: str, form: AnswerForm) -> bool:
    if a == b:
        return True
    try:
        a, b = (read_answer(one, form, lenient=True) for one in (a, b))
    except ValueError:
        return False
    if calls_in(a, form.tools) or calls_in(b, form.tools):
        return same_calls(a, b, form)
    match form.kind:
        case "choice":
            return a == b
        case "json":
            x, y = (comparable(parse_json(one), form.json_schema) for one in (a, b))
            return json_difference(x, y) is None
        case "math":
            return await same_math(a, b) or await same_math(b, a)
        case "code":
            return _syntax(a) == _syntax(b)
        case "short":
            return same_words(a, b)
        case "text":
            return same_words(_conclusion(a), _conclusion(b))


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


def _syntax(code: str) -> str:
    """Returns code without its comments and layout."""
    with suppress(RecursionError):
        if tree := parsed(code):
            return ast.dump(tree)
    return code


def _conclusion(text: str) -> str:
    """Returns the answer stated on the last line, or else the whole text."""
    stated = statements(text.rpartition("\n")[2])
    return undecorated(stated[0]) if stated else text
