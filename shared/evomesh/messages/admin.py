"""Requests that any service may get, and their plain replies."""

from evomesh.data import Data


class Erasure(Data):
    """Has a service erase what is being forgotten."""

    niches: frozenset[str] = frozenset()  # those of which nothing else is left


class Receipt(Data):
    tokens: int = 0


class Ping(Data):
    pass
