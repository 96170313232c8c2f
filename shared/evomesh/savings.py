"""Sets what was spent against the simple way: one call to the dearest model for each answer."""

import math

from evomesh.data import Data
from evomesh.task import Tokens, Usage


class Savings(Data):
    """The tokens and the money saved. They are negative where more was spent."""

    model: str
    tokens: int
    cost: float | None


def savings(
    spent: Tokens, answers: int, learning_tokens: int = 0, learning_cost: float = 0
) -> Savings | None:
    """Works out the savings, or gives None if no call was made.

    A call is taken to be as large as that model's were on average.
    """
    called = {model: usage for model, usage in spent.by_model.items() if usage.calls}
    if not called:
        return None
    model = max(called, key=lambda name: _size_of_a_call(called[name])[::-1])
    tokens, cost = _size_of_a_call(called[model])
    return Savings(
        model=model,
        tokens=round(answers * tokens) - spent.total - learning_tokens,
        cost=None if spent.cost is None else answers * cost - spent.cost - learning_cost,
    )


def _size_of_a_call(usage: Usage) -> tuple[float, float]:
    return (usage.prompt + usage.completion) / usage.calls, (usage.cost or 0) / usage.calls


def money(amount: float) -> str:
    """Writes an amount in the prices' currency, with three digits even if it is tiny."""
    places = 2 - math.floor(math.log10(amount)) if 0 < amount < 1 else 2
    return f"{amount:,.{places}f}"
