"""Tasks that wait for a team. Tenants are served round-robin, so a flood delays only its own."""

from collections import deque


class FairQueue:
    def __init__(self) -> None:
        self._lines: dict[str, deque[str]] = {}  # by tenant, the next to be served first
        self._uids: set[str] = set()

    def __bool__(self) -> bool:
        return bool(self._lines)

    def add(self, tenant: str, uid: str) -> None:
        if uid not in self._uids:
            self._uids.add(uid)
            self._lines.setdefault(tenant, deque()).append(uid)

    def pop(self) -> str:
        tenant = next(iter(self._lines))
        line = self._lines.pop(tenant)
        self._uids.remove(uid := line.popleft())
        if line:
            self._lines[tenant] = line
        return uid
