"""Requests that any service may get, and their plain replies."""

from evomesh.data import Data
from evomesh.task import Tokens


class Erasure(Data):
    """Has a service erase what is being forgotten."""

    niches: frozenset[str] = frozenset()  # those of which nothing else is left


class Receipt(Data):
    tokens: Tokens = Tokens()


class Ping(Data):
    pass
