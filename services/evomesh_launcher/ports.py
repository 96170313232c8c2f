"""The ports of one home."""

import random
import socket

from evomesh.config.paths import Home, Ports
from evomesh.errors import UserError
from evomesh.local_files.atomic import write_atomically

# Below the range from which systems lend ports to outgoing connections.
KEPT_PORTS = range(20000, 32000)


def require_free_ports(folder: Home, host: str, gateway: int | None) -> None:
    """Checks the ports that cannot move. The others are picked again if they are taken."""
    if gateway is not None and (problem := _why_not(host, gateway)):
        raise UserError(f"Cannot listen on {host}:{gateway} ({problem}); pass another --port.")
    kept = _kept(folder)
    # Clients on the bus rely on this one, so it never moves by itself.
    if "nats" in kept and (problem := _why_not(host, kept["nats"])):
        raise UserError(
            f"This home's NATS port {kept['nats']} is not free ({problem}); stop what holds it, "
            f"or delete {folder.ports_file} to get new ports."
        )


def claim_ports(folder: Home, host: str, gateway: int | None) -> Ports:
    """Picks the ports, once, and keeps them. With none named for the gateway, any will do."""
    require_free_ports(folder, host, gateway)
    kept = _kept(folder)
    chosen = {"gateway": gateway} if gateway else {}
    for name in ("nats", "redis", "model", "gateway", "dashboard"):
        tries = [*([kept[name]] if name in kept else []), *random.sample(KEPT_PORTS, 200)]
        free = (port for port in tries if port not in chosen.values() and not _why_not(host, port))
        if name not in chosen and not chosen.setdefault(name, next(free, 0)):
            raise UserError(f"Cannot listen on {host}: {_why_not(host, tries[-1])}.")
    ports = Ports(**chosen)
    write_atomically(folder.ports_file, ports.model_dump_json())
    return ports


def is_listening(port: int | None) -> bool:
    with socket.socket() as probe:
        return port is not None and probe.connect_ex(("127.0.0.1", port)) == 0


def _kept(folder: Home) -> dict[str, int]:
    return folder.ports().model_dump(exclude_none=True) if folder.ports_file.exists() else {}


def _why_not(host: str, port: int) -> str | None:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((host, port))
        except OSError as error:
            return str(error.strerror).lower()
    return None
