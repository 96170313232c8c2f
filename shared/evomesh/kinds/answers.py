"""Reads and compares answers of any kind. Calls of the caller's tools are an answer to each."""

from evomesh.answers.compare.sameness import same_calls
from evomesh.answers.parse.tool_calls import calls_in, read_calls
from evomesh.answers.schema.time_limit import time_limit
from evomesh.answers.spec.form import AnswerForm
from evomesh.api.lessons import Case
from evomesh.kinds.registry import kind_of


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
    return kind_of(form).read(reply, lenient=lenient)


async def same_answer(a: str, b: str, form: AnswerForm) -> bool:
    if a == b:
        return True
    try:
        a, b = (read_answer(one, form, lenient=True) for one in (a, b))
    except ValueError:
        return False
    if calls_in(a, form.tools) or calls_in(b, form.tools):
        return same_calls(a, b, form)
    return await kind_of(form).same(a, b)


def as_reply(case: Case, form: AnswerForm) -> str | None:
    """Gives the case's answer as a reply in this form, if a model would do well to imitate it."""
    return kind_of(form).as_reply(case.answer) if case.right and not case.worked else None
