"""Requests that several services take, and their plain replies."""

from pydantic import ConfigDict

from evomesh.data import Data


class Erasure(Data):
    """What `forget` takes out of the services' own records."""

    seq: int = 0  # tells it from a later one
    tenants: frozenset[str] = frozenset()
    tasks: frozenset[str] = frozenset()  # by `qualified_id`
    niches: frozenset[str] = frozenset()  # the keys of those of which nothing is left
    terms: frozenset[str] = frozenset()  # digests of the tasks' words, which only memory reads


class Backup(Data):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    content: bytes


class Receipt(Data):
    pass


class Ping(Data):
    pass


class RequestId(Data):
    id: str


class InHand(Data):
    is_in_hand: bool
