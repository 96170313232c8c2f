"""Reads the answer in a reply, by the form that the task asks for."""

from functools import lru_cache
from typing import Any

from evomesh.answers.parse.choices import read_choice
from evomesh.answers.parse.formulas import read_math
from evomesh.answers.parse.python_text import read_code
from evomesh.answers.parse.tool_calls import read_calls
from evomesh.answers.parse.wording import read_short
from evomesh.answers.schema.time_limit import time_limit
from evomesh.answers.spec.fitting import read_json
from evomesh.answers.spec.form import AnswerForm
from evomesh.answers.spec.schemas import nested_as_answer


@time_limit()
def read_answer(reply: str, form: AnswerForm, *, lenient: bool = False) -> str:
    """Returns the answer in a reply.

    An answer reads as itself. The ValueError is a sentence that the model can act on.
    An answer that is already stored is read with `lenient`, since it may miss a format.
    """
    if not reply.strip():
        raise ValueError("The reply is empty. Give your answer.")
    if form.tools and (calls := read_calls(reply, form.tools, lenient=lenient)):
        return calls.text
    match form.kind:
        case "choice":
            return read_choice(reply, form)
        case "json":
            return read_json(reply, form.json_schema, lenient=lenient)
        case "math":
            return read_math(reply)
        case "code":
            return read_code(reply)
        case "short":
            return read_short(reply)
        case "text":
            return reply.strip()


def reply_schema(form: AnswerForm) -> dict[str, Any] | None:
    """Returns the schema of the reply {"answer": ...}, or None if nothing binds the answer."""
    if form.kind == "choice":
        return _choice_schema(form.choices)
    if form.kind == "json" and form.json_schema is not None:
        return nested_as_answer(form.json_schema)
    return None


@lru_cache(maxsize=64)
def _choice_schema(choices: tuple[str, ...]) -> dict[str, Any]:
    return nested_as_answer({"type": "string", "enum": list(choices)})
