"""The home folder, which holds all state. Under compose, each subfolder is a volume."""

from dataclasses import dataclass
from pathlib import Path

from evomesh.data import Data
from evomesh.errors import UserError

FORMAT_VERSION = 4

# The names of secrets. Each holder has a folder of its own.
BUS_SEED = "bus-seed"
STORE_PASSWORD = "store-password"
MODEL_KEY = "model-key"
TOKEN = "token"
SIGN_IN_KEY = "sign-in-key"
AGENT_SECRET = "agent-secret"
SYSTEM_SEED = "system-seed"
DATABASE_PASSWORD = "password"
PASSWORD_FILE = "pgpass"


class Ports(Data):
    gateway: int
    nats: int
    redis: int
    model: int
    dashboard: int | None = None  # an older home gets one at its next start


@dataclass(frozen=True)
class Home:
    root: Path

    @property
    def broker(self) -> Path:
        return self.root / "broker"

    @property
    def jetstream(self) -> Path:
        return self.root / "jetstream"

    @property
    def redis(self) -> Path:
        return self.root / "redis"

    @property
    def snapshots(self) -> Path:
        """Holds those of format 1, until memory has taken them into the database."""
        return self.root / "snapshots"

    @property
    def database(self) -> Path:
        return self.root / "memory" / "evomesh.db"

    @property
    def fits(self) -> Path:
        """Holds the jobs' fitted models, which are only a cache."""
        return self.root / "memory" / "fits"

    @property
    def logs(self) -> Path:
        return self.root / "logs"

    @property
    def run(self) -> Path:
        return self.root / "run"

    @property
    def format_file(self) -> Path:
        return self.root / "format"

    @property
    def upgrading_file(self) -> Path:
        """Exists from a change of format until the pool has started, however long that takes."""
        return self.run / "upgrading"

    @property
    def pids_file(self) -> Path:
        return self.run / "pids.json"

    @property
    def ports_file(self) -> Path:
        return self.root / "ports.json"

    def target_file(self, process: str) -> Path:
        return self.run / "targets" / f"{process}.json"

    def heartbeat_file(self, process: str) -> Path:
        return self.run / f"{process}.heartbeat"

    def ports(self) -> Ports:
        return Ports.model_validate_json(self._read(self.ports_file))

    def secret_file(self, holder: str, name: str) -> Path:
        return self.root / "secrets" / holder / name

    def secret(self, holder: str, name: str) -> str:
        return self._read(self.secret_file(holder, name)).strip()

    def _read(self, path: Path) -> str:
        try:
            return path.read_text(encoding="utf-8")
        except FileNotFoundError:
            raise UserError(
                f"{path} does not exist: run `evomesh up` first, or set EVOMESH_HOME to the "
                "pool's home folder."
            ) from None
