"""Every setting, from keywords first, EVOMESH_* variables second and `evomesh.toml` last."""

import os
import re
import tomllib
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, FilePath, ValidationError, field_validator, model_validator
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError

from evomesh.config import method
from evomesh.config.custom_graders import Webhook
from evomesh.config.endpoint import CALLS_AT_ONCE, OPENAI_URL, Endpoint
from evomesh.config.limits import FeedbackSettings, Limits, Retention, SnapshotSettings
from evomesh.config.paths import MODEL_KEY, Home
from evomesh.config.presets import PRESETS, Preset, Rules
from evomesh.config.tls import Tls
from evomesh.config.tool_servers import ServerName, ToolServer
from evomesh.config.webhooks import Receiver
from evomesh.errors import UserError, explain
from evomesh.identities import SERVICES
from evomesh.task import BUILT_IN_GRADERS, GraderName, TenantName

EMBEDDED = "embedded"
_DATABASE_URL = re.compile(r"postgres(ql)?://([^@/]*@)?(\[[\w:]+]|[^@/:?]*)(:\d+)?([/?][^@]*)?")
Shape = Literal["adaptive", "star", "tree", "ring", "full"]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="EVOMESH_", env_nested_delimiter="__", env_ignore_empty=True, frozen=True
    )

    model: str | None = None
    models: tuple[Endpoint, ...] = ()
    agents: int = Field(default=20, ge=1, le=1000)  # how many the pool is founded with
    gguf: Path | None = None
    embedding: Endpoint | None = None
    graders: dict[GraderName, Webhook] = Field(default_factory=dict)
    grader_seconds: float = Field(default=30, gt=0, le=3600)
    tools: dict[ServerName, ToolServer] = Field(default_factory=dict)
    webhooks: dict[ServerName, Receiver] = Field(default_factory=dict)
    read_only: bool = False  # no tool or outside agent that changes anything is used

    preset: Preset = "default"
    seed: int = 0
    learning: bool = True
    frozen: bool = False  # it uses what it knows, and learns nothing more
    recall: bool = True
    solo: bool = True
    thrift: method.Share = 0.04  # the accuracy that one call to the best model must be worth
    structure: str | None = None  # None: LeadLearn chooses
    rounds: int = Field(default=1, ge=1, le=20)
    task_seconds: float = Field(default=900, gt=0)
    hang_seconds: float = Field(default=60, ge=1, le=86_400)
    tasks_at_once: int | None = Field(default=None, gt=0)
    agent_tasks_at_once: int | None = Field(default=None, gt=0)
    topology: Shape = "adaptive"
    edge_idle_seconds: float = Field(default=300, ge=0)
    teams: method.TeamSettings = method.TeamSettings()
    paths: method.PathSettings = method.PathSettings()
    review: method.ReviewSettings = method.ReviewSettings()
    niches: method.NicheSettings = method.NicheSettings()
    memory: method.MemorySettings = method.MemorySettings()
    leadlearn: method.LeadLearnSettings = method.LeadLearnSettings()
    codream: method.CoDreamSettings = method.CoDreamSettings()
    lifecycle: method.LifecycleSettings = method.LifecycleSettings()
    meta: method.MetaSettings = method.MetaSettings()
    limits: Limits = Limits()
    retention: Retention = Retention()
    feedback: FeedbackSettings = FeedbackSettings()
    snapshots: SnapshotSettings = SnapshotSettings()

    home: Path = Path(".evomesh")
    host: str = "127.0.0.1"
    port: int = Field(default=8420, ge=1, le=65535)
    replicas: dict[str, method.Positive] = Field(default_factory=dict)  # for `evomesh up`
    nats_nodes: method.Positive = 1  # more than one: a cluster, with a sidecar beside each node
    node_config: FilePath | None = None  # the node that a sidecar runs
    tls: Tls = Tls()
    dashboard: bool = True
    tenant: TenantName | None = None  # the one that commands and `Client.from_settings` act for
    # Containers set these. `evomesh up` keeps its own ports in the home folder.
    gateway_url: str | None = None
    nats_url: str | None = None
    database_url: str | None = Field(default=None, repr=False)  # None: SQLite
    moving: bool = False  # it may start on another, empty database, for a restore into that
    redis_url: str | None = None
    model_url: str | None = None
    dashboard_url: str | None = None
    health_port: int | None = None
    process: str | None = None  # the launcher's name for this one, such as agents-2
    nats_server: str = "nats-server"
    # Set while a command has started services only to read or edit records: no task is taken up.
    dormant: bool = False

    @field_validator("home")
    @classmethod
    def _absolute(cls, home: Path) -> Path:
        return home.expanduser().resolve()

    @field_validator("embedding", mode="before")
    @classmethod
    def _named_for_its_job(cls, embedding: object) -> object:
        return {"name": "embedding", **embedding} if isinstance(embedding, dict) else embedding

    @field_validator("database_url")
    @classmethod
    def _hides_its_password(cls, url: str | None) -> str | None:
        """Refuses a URL whose password could be misread as its host, and so shown in an error."""
        if url is not None and not _DATABASE_URL.fullmatch(url):
            raise ValueError(
                "must be like postgresql://user:password@host:5432/name, with any @ or / in the "
                "password written as %40 or %2F"
            )
        return url

    @field_validator("replicas")
    @classmethod
    def _of_services(cls, replicas: dict[str, int]) -> dict[str, int]:
        if unknown := replicas.keys() - {*SERVICES}:
            raise ValueError(f"{min(unknown)} is not a service")
        return replicas

    @model_validator(mode="after")
    def _models_make_a_pool(self) -> Self:
        names = [endpoint.name for endpoint in self.models]
        if len(set(names)) < len(names):
            raise ValueError("each [[models]] entry needs a name of its own")
        if self.priced and (bare := [e.name for e in self.models if e.price is None]):
            raise ValueError(
                f"model '{bare[0]}' needs a price, since another has one; "
                "for a free model, write price = {input = 0, output = 0}"
            )
        for section, model in (("meta", self.meta.model), ("codream", self.codream.model)):
            if model not in (None, *self.founders()):
                raise ValueError(f"{section}.model must be the name of a [[models]] entry")
            if model in self.acting:
                raise ValueError(
                    f"{section}.model cannot be an outside agent that is not read_only"
                )
        if self.embedding and self.embedding.is_outside:
            raise ValueError("an outside agent gives no embeddings")
        if taken := self.graders.keys() & BUILT_IN_GRADERS:
            raise ValueError(f"graders.{min(taken)} is built in; give yours another name")
        if not sum(self.founders().values()):
            barred = ", since a comparison or a read_only pool asks no outside agent that may act"
            why = barred if self.read_only and self.acting else ""
            raise ValueError(f"the [[models]] entries leave the pool with no agents{why}")
        return self

    @model_validator(mode="after")
    def _silence_ends_in_time(self) -> Self:
        if (self.feedback.accept_after_days or 0) >= self.retention.result_days:
            raise ValueError("feedback.accept_after_days must be under retention.result_days")
        return self

    @property
    def folder(self) -> Home:
        return Home(self.home)

    @property
    def embedded(self) -> bool:
        """Tells whether the embedded model is used.

        A key in the environment does not name a model, so it never causes spending.
        """
        return not self.models and self.model is None

    @property
    def priced(self) -> bool:
        return any(endpoint.price for endpoint in self.models)

    @property
    def acting(self) -> set[str]:
        """Names the outside agents that may change the world."""
        return {endpoint.name for endpoint in self.models if endpoint.acts}

    @property
    def receivers(self) -> dict[str, Receiver]:
        """Gives the webhooks in use. A receiver would act on a comparison's results too."""
        return {} if self.read_only else self.webhooks

    @property
    def rules(self) -> Rules:
        return PRESETS[self.preset]

    @property
    def watches(self) -> bool:
        """Tells whether meta_sag looks for wrong answers where tasks have no references."""
        screens = self.topology == "adaptive" and self.meta.evaluate
        return screens and self.meta.watch_share > 0 and self.rules.contains_faults

    @property
    def capacity(self) -> int:
        """Gives how many tasks are worked on at once. The embedded model takes only one."""
        calls = sum(endpoint.calls_at_once for endpoint in self.models) or CALLS_AT_ONCE
        return self.tasks_at_once or (1 if self.embedded else min(max(1, calls // 2), 256))

    @property
    def dream_queue(self) -> int:
        """Gives how many dreams may wait or run. A trial is long, and `run` waits for them all."""
        return self.codream.queue or (2 if self.rules.tries_lessons else 8)

    def address(self, name: Literal["gateway", "nats", "redis", "model", "dashboard"]) -> str:
        if url := getattr(self, f"{name}_url"):
            return str(url)
        scheme = name if name in ("nats", "redis") else "http"
        reachable = name in ("gateway", "nats") and self.host != "0.0.0.0"
        host = self.host if reachable else "127.0.0.1"
        return f"{scheme}://{host}:{getattr(self.folder.ports(), name)}"

    def tool_servers(self, tenant: str, niche: str) -> tuple[str, ...]:
        """Names the servers whose tools a task is offered."""
        return tuple(name for name, server in self.tools.items() if server.serves(tenant, niche))

    def offers_changes(self, tenant: str, niche: str) -> bool:
        servers = self.tool_servers(tenant, niche)
        return not self.read_only and any([self.acting, *(self.tools[s].allow for s in servers)])

    def founders(self) -> dict[str, int]:
        """Counts the first agents of each model. Entries with no count share the rest."""
        if not self.models:
            return {self.model or EMBEDDED: self.agents}
        wanted = {e.name: 0 if e.acts and self.read_only else e.agents for e in self.models}
        counts = {name: count or 0 for name, count in wanted.items()}
        sharing = [name for name, count in wanted.items() if count is None]
        for index in range(self.agents - sum(counts.values()) if sharing else 0):
            counts[sharing[index % len(sharing)]] += 1
        return counts

    def served_models(self) -> dict[str, str]:
        """Gives what answers under each name. An entry can keep its name while that changes."""
        if self.embedded:
            return {EMBEDDED: self.gguf.name if self.gguf else EMBEDDED}
        named = {endpoint.name: endpoint.model for endpoint in self.models}
        return named or {name: name for name in self.founders()}

    def endpoints(self, service: str) -> tuple[Endpoint, ...]:
        """Gives the models, as one service reaches them."""
        if self.models:
            return self.models
        if self.model is None:
            return (self._embedded_endpoint(service),)
        base_url = os.environ.get("OPENAI_BASE_URL") or OPENAI_URL
        needs_key = base_url == OPENAI_URL or os.environ.get("OPENAI_API_KEY")
        key = "OPENAI_API_KEY" if needs_key else None
        try:
            named = Endpoint(name=self.model, model=self.model, base_url=base_url, api_key_env=key)
        except ValidationError:
            advice = "OPENAI_BASE_URL must be an address such as http://127.0.0.1:8000/v1."
            raise UserError(advice) from None
        return (named,)

    def require_replays(self, model: str | None = None) -> None:
        """Raises UserError if this model, or every agent, acts and so cannot be tried."""
        in_use = {name for name, agents in self.founders().items() if agents}
        if model in self.acting or in_use <= self.acting:
            raise UserError("An outside agent that is not read_only cannot be tried or compared.")

    def first_model(self, service: str) -> Endpoint:
        """Gives the one that does the pool's own work: an outside agent only as a last resort."""
        return min(self.endpoints(service), key=lambda one: (one.is_outside, one.acts))

    def _embedded_endpoint(self, service: str) -> Endpoint:
        return Endpoint(
            name=EMBEDDED,
            model=EMBEDDED,
            base_url=f"{self.address('model')}/v1",
            api_key_file=self.folder.secret_file(service, MODEL_KEY),
            temperature=0.3,
            calls_at_once=4,  # it works on one at a time, so only one can be for learning
            max_tokens=512 if self.gguf is None else None,
        )


def load_settings(**keywords: object) -> Settings:
    named = os.environ.get("EVOMESH_CONFIG")
    path = Path(named or "evomesh.toml")
    try:
        from_file = tomllib.loads(path.read_text("utf-8-sig")) if named or path.exists() else {}
        return Settings(**_merged(_merged(from_file, EnvSettingsSource(Settings)()), keywords))
    except (OSError, UnicodeError, tomllib.TOMLDecodeError) as error:
        raise UserError(f"Cannot read the settings in {path}: {error}.") from error
    except ValidationError as error:
        places = f"the keywords, {path}" if keywords else path
        raise UserError(f"Bad setting in {places} or EVOMESH_*: {explain(error)}.") from error
    except SettingsError as error:
        raise UserError(f"Bad setting in EVOMESH_*: {error}.") from error


def _merged(under: Any, over: Any) -> Any:
    if isinstance(under, dict) and isinstance(over, dict):
        return under | {name: _merged(under.get(name), value) for name, value in over.items()}
    return over
