"""Makes a home: its format stamp, its secrets, and the configuration of NATS and Redis."""

import json
import secrets
from collections.abc import Callable
from urllib.parse import urlsplit

from jinja2 import Environment, PackageLoader, StrictUndefined

from evomesh import identities
from evomesh.bus import subjects
from evomesh.bus.auth_config import BROKER_FILE, RULES_FILE, BrokerRules
from evomesh.bus.nkeys import new_seed, public_key
from evomesh.config import paths
from evomesh.config.paths import Home
from evomesh.config.settings import Settings
from evomesh.config.timing import timing
from evomesh.errors import UserError
from evomesh.format1 import leftovers
from evomesh.local_files.atomic import write_atomically
from evomesh.storage import store
from evomesh.text import sha256_hex

REDIS_FILE = "redis.conf"
MODEL = "model"  # the embedded model's server, as the holder of a secret
POSTGRES = "postgres"
MORE_RIGHTS = {
    identities.GATEWAY: "+bgrewriteaof +info",  # `forget` has the append-only file rewritten
    identities.MEMORY: leftovers.REDIS_RIGHTS,
}

_templates = Environment(
    loader=PackageLoader("evomesh_launcher"),
    undefined=StrictUndefined,
    trim_blocks=True,
    keep_trailing_newline=True,
)


def set_up_home(settings: Settings, redis_host: str) -> None:
    """Sets up the home. It is safe to repeat: secrets, agents and edges are kept."""
    folder = settings.folder
    try:
        _stamp(folder)
        _make_secrets(folder)
        _configure_broker(settings)
        _configure_redis(settings, redis_host)
    except OSError as error:
        raise UserError(f"Cannot set up the home folder {folder.root}: {error}.") from error


def seed_name(guest: str) -> str:
    """Names the secret under which the gateway keeps the client's or the observer's seed."""
    return f"{guest}-seed"


def storage_block(folder: Home) -> str:
    """Writes JetStream's settings. It syncs each write, so a task survives a power cut."""
    interval = "always" if timing.syncs else "1h"
    return f"jetstream {{ store_dir: {_quoted(str(folder.jetstream))}, sync_interval: {interval} }}"


def _stamp(folder: Home) -> None:
    if not folder.format_file.exists():
        # The default home sits in the working folder, which is often a repository.
        write_atomically(folder.root / "secrets" / ".gitignore", "*\n")
        if folder.root.name == ".evomesh":
            write_atomically(folder.root / ".gitignore", "*\n")
        write_atomically(folder.format_file, f"{paths.FORMAT_VERSION}\n")
    stated = folder.format_file.read_text(encoding="utf-8").strip()
    if stated in map(str, range(1, paths.FORMAT_VERSION)):
        # The stamp comes first, so that no old release opens half a home.
        write_atomically(folder.upgrading_file, "")
        write_atomically(folder.format_file, f"{paths.FORMAT_VERSION}\n")
    elif stated != str(paths.FORMAT_VERSION):
        raise UserError(
            f"{folder.root} has format {stated}, and this evomesh reads format "
            f"{paths.FORMAT_VERSION}; upgrade evomesh."
        )


def _make_secrets(folder: Home) -> None:
    def ensure(name: str, make: Callable[[], str], *holders: str) -> None:
        files = [folder.secret_file(holder, name) for holder in holders]
        value = next((file.read_text("utf-8") for file in files if file.exists()), None) or make()
        for file in files:
            if not file.exists():
                write_atomically(file, value)

    for service in identities.SERVICES:
        ensure(paths.BUS_SEED, new_seed, service)
        ensure(paths.STORE_PASSWORD, secrets.token_hex, service)
    ensure(paths.STORE_PASSWORD, secrets.token_hex, identities.WARDEN)
    for guest in identities.GUESTS:
        ensure(seed_name(guest), new_seed, identities.GATEWAY)
    ensure(paths.TOKEN, secrets.token_hex, identities.GATEWAY, identities.DASHBOARD)
    ensure(paths.SIGN_IN_KEY, secrets.token_hex, identities.GATEWAY, identities.DASHBOARD)
    ensure(paths.SYSTEM_SEED, new_seed, identities.META_SAG)
    ensure(paths.AGENT_SECRET, secrets.token_hex, identities.AGENTS, identities.LIFECYCLE)
    ensure(paths.MODEL_KEY, secrets.token_hex, MODEL, *identities.MODEL_USERS)
    # For compose's own PostgreSQL. The line names its host, so no other server is sent it.
    ensure(paths.DATABASE_PASSWORD, secrets.token_hex, POSTGRES)
    line = f"{POSTGRES}:*:*:evomesh:{folder.secret(POSTGRES, paths.DATABASE_PASSWORD)}\n"
    ensure(paths.PASSWORD_FILE, lambda: line, identities.MEMORY)
    link = folder.root / paths.TOKEN
    if not link.exists():
        link.symlink_to(
            folder.secret_file(identities.GATEWAY, paths.TOKEN).relative_to(folder.root)
        )


def _configure_broker(settings: Settings) -> None:
    folder = settings.folder
    seeds = {service: folder.secret(service, paths.BUS_SEED) for service in identities.SERVICES}
    seeds |= {g: folder.secret(identities.GATEWAY, seed_name(g)) for g in identities.GUESTS}
    rules_file = folder.broker / RULES_FILE
    stored = rules_file.read_text(encoding="utf-8") if rules_file.exists() else None
    rules = BrokerRules.read(rules_file) if stored else BrokerRules()
    text = rules.replace(identities={name: public_key(seeds[name]) for name in seeds}).render()
    if text != stored:  # under compose, meta_sag may be running and writing it
        write_atomically(rules_file, text)
    configuration = _templates.get_template("nats.conf.jinja").render(
        # In a cluster, each node's sidecar adds its own address and storage.
        listen=settings.nats_nodes == 1
        and _quoted(f"{settings.host}:{urlsplit(settings.address('nats')).port}"),
        monitor=settings.health_port and _quoted(f"127.0.0.1:{settings.health_port}"),
        storage=storage_block(folder),
        system_key=public_key(folder.secret(identities.META_SAG, paths.SYSTEM_SEED)),
        system_inbox=subjects.inbox(identities.SYSTEM),
    )
    write_atomically(folder.broker / BROKER_FILE, configuration)


def _configure_redis(settings: Settings, host: str) -> None:
    def user(service: str) -> dict[str, str]:
        password = settings.folder.secret(service, paths.STORE_PASSWORD)
        return {
            "name": service,
            "password_hash": sha256_hex(password),
            "keys_allowed": " ".join(store.key_rights(service)),
            "more": MORE_RIGHTS.get(service, ""),
        }

    configuration = _templates.get_template("redis.conf.jinja").render(
        host=host,
        timing=timing,
        port=urlsplit(settings.address("redis")).port or 6379,
        users=map(user, (*identities.SERVICES, identities.WARDEN)),
    )
    write_atomically(settings.folder.redis / REDIS_FILE, configuration)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
