"""What meta_sag and the sidecars of a NATS cluster tell each other, through Redis."""

from evomesh.data import Data
from evomesh.storage import store
from evomesh.storage.store import Table

RULES_KEY = store.RULES.key("current")
GENERATION_KEY = store.RULES.key("generation")
# A sidecar that cannot renew its key within this time has stopped its node.
WARDEN_SECONDS = 10


class Node(Data):
    generation: int  # the node enforces these rules, or is not running
    server_id: str | None = None


NODES = Table(store.NODES, "all", Node)


def alive_key(node: str) -> str:
    return store.NODES.key("alive", node)
