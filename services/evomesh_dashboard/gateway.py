"""One tab's way to the HTTP API."""

from evomesh.api.tokens import Caller
from evomesh.client import Client
from evomesh_dashboard.files.running import FileRun


class Gateway:
    """One tab's connection, with the rights of the token that it signed in with."""

    def __init__(self, url: str, token: str, caller: Caller) -> None:
        self.caller, self.is_admin = caller, caller.role == "admin"
        self.runs: dict[str, FileRun] = {}  # the latest of each job
        self.pool = Client(url, token, wait_for_room=False)  # for what is no one tenant's
        self.api = self.pool.for_tenant(caller.tenant)

    async def close(self) -> None:
        for run in self.runs.values():
            run.stop()
        await self.api.close()
