"""One `[[models]]` entry of the settings."""

import re
from collections.abc import Sequence
from pathlib import Path
from string import Template
from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import ConfigDict, Field, JsonValue, field_validator, model_validator

from evomesh.data import Data
from evomesh.task import Tokens, Usage

OPENAI_URL = "https://api.openai.com/v1"
CALLS_AT_ONCE = 64
OUTSIDE = "outside"  # the method of asking an outside agent, which is no model's to choose


class Price(Data):
    """What a million tokens cost."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    input: float = Field(ge=0, le=1e9)
    output: float = Field(ge=0, le=1e9)
    # For input that is read from the server's cache, or written to it. None: as other input.
    cached_input: float | None = Field(default=None, ge=0, le=1e9)
    cache_write: float | None = Field(default=None, ge=0, le=1e9)

    def of(
        self, prompt: float, completion: float, cached: float = 0, cache_write: float = 0
    ) -> float:
        """Gives a cost. The tokens that were read from the cache or written are among `prompt`."""
        parts = (
            (prompt - cached - cache_write, self.input),
            (cached, self.cached_input),
            (cache_write, self.cache_write),
            (completion, self.output),
        )
        return sum(count * (self.input if rate is None else rate) for count, rate in parts) / 1e6


class Endpoint(Data):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    name: str = Field(min_length=1)
    model: str = Field(min_length=1)
    base_url: str = Field(default=OPENAI_URL, pattern=r"^https?://\S+$")
    protocol: Literal["openai", "a2a"] = "openai"
    read_only: bool = False  # an outside agent that changes nothing
    # With neither of these, no key is sent: a key goes only where the user pointed it.
    api_key_env: str | None = Field(default=None, min_length=1)
    api_key_file: Path | None = None
    headers: dict[str, str] = Field(default_factory=dict, repr=False)  # ${NAME} is a variable
    agents: int | None = Field(default=None, ge=0, le=1000)
    methods: tuple[str, ...] | None = Field(default=None, min_length=1)  # None: all that suit
    price: Price | None = None
    temperature: float | None = Field(default=None, ge=0)
    max_tokens: int | None = Field(default=None, gt=0)
    seed: int | None = None
    extra_body: dict[str, JsonValue] = Field(default_factory=dict)
    calls_at_once: int = Field(default=CALLS_AT_ONCE, gt=0)
    call_seconds: float = Field(default=600, gt=0)

    @model_validator(mode="before")
    @classmethod
    def _outside_agent_needs_no_model(cls, entry: object) -> object:
        if isinstance(entry, dict) and entry.get("protocol") == "a2a":
            return {"model": entry.get("name"), **entry}
        return entry

    @field_validator("base_url")
    @classmethod
    def _has_an_address(cls, base_url: str) -> str:
        try:
            url = urlsplit(base_url)
            if url.hostname and url.port != 0:
                return base_url
        except ValueError:
            pass  # Its message may quote a password.
        raise ValueError("needs a host, and a port from 1 to 65535 if it has one")

    @field_validator("methods")
    @classmethod
    def _are_known(cls, names: tuple[str, ...] | None) -> tuple[str, ...] | None:
        from evomesh.methods.registry import all_methods  # slow, and seldom needed here

        if names and (unknown := {*names} - all_methods().keys()):
            raise ValueError(f"{min(unknown)!r:.50} is not one of {', '.join(all_methods())}")
        return names

    @field_validator("api_key_env")
    @classmethod
    def _names_a_variable(cls, name: str | None) -> str | None:
        if name is not None and not name.isidentifier():
            raise ValueError("must be the name of an environment variable, not the key itself")
        return name

    @field_validator("headers")
    @classmethod
    def _can_be_sent(cls, headers: dict[str, str]) -> dict[str, str]:
        for name, value in headers.items():
            if not re.fullmatch(r"[\w.-]+", name, re.ASCII):
                raise ValueError("a header's name has only letters, digits, '-', '_' and '.'")
            if name.lower() in ("host", "content-length", "transfer-encoding"):
                raise ValueError(f"{name} cannot be set")
            if not (value.isascii() and value.isprintable()):
                raise ValueError(f"{name} holds characters that no header has")
            if not Template(value).is_valid():
                raise ValueError(f"in {name}, write a variable as ${{NAME}} and a dollar as $$")
        return headers

    @model_validator(mode="after")
    def _has_one_meaning(self) -> Self:
        if self.api_key_env and self.api_key_file:
            raise ValueError("give api_key_env or api_key_file, not both")
        if taken := self.extra_body.keys() & {"model", "messages", "stream"}:
            raise ValueError(f"extra_body cannot set {', '.join(sorted(taken))}")
        if self.read_only and not self.is_outside:
            raise ValueError('read_only is for an outside agent, with protocol = "a2a"')
        if self.is_outside and self.base_url == OPENAI_URL:
            raise ValueError("an outside agent needs its base_url")
        for name in ("methods", "temperature", "seed", "max_tokens", "extra_body"):
            if self.is_outside and getattr(self, name) not in (None, {}):
                raise ValueError(f"an outside agent takes no {name}")
        return self

    @property
    def is_outside(self) -> bool:
        return self.protocol == "a2a"

    @property
    def acts(self) -> bool:
        """Tells whether asking it may change the world."""
        return self.is_outside and not self.read_only

    def billed(self, calls: Sequence[Tokens]) -> Tokens:
        """Adds up calls' tokens, and counts them as this model's, at its price."""
        tokens = sum(calls, Tokens())
        counts = tokens.model_dump(exclude={"estimated", "by_model"})
        usage = Usage(calls=len(calls), cost=self.price and self.price.of(**counts), **counts)
        return tokens.replace(by_model={self.name: usage} if calls else {})

    @property
    def address(self) -> str:
        """Gives `base_url` without the login and the query, which may be secret."""
        url = urlsplit(self.base_url)
        return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}"
