"""Which team is working on a task. Its conversation goes to memory when the task ends."""

from evomesh.api.tasks import TraceEntry
from evomesh.data import Data
from evomesh.messages.work import Team
from evomesh.storage import store
from evomesh.task import Route


class Started(Data):
    team: Team
    path: Route
    structure: str
    entry: TraceEntry


def started_key(task_key: str) -> str:
    return store.TRACES.key("started", task_key)
