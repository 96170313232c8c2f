"""The MCP servers whose tools agents may call."""

from typing import Annotated, Self

from pydantic import Field, HttpUrl, model_validator

from evomesh.config.method import Section
from evomesh.records import DEFAULT_TENANT

# One token of a subject. The broker reports a refused subject in lower case.
ServerName = Annotated[str, Field(pattern=r"^[a-z0-9_-]{1,32}$")]


class ToolServer(Section):
    command: tuple[str, ...] = ()  # a program that speaks on its standard input and output
    pass_env: tuple[str, ...] = ()  # the variables that it gets, beyond PATH, HOME and the like
    url: HttpUrl | None = None  # or streamable HTTP
    api_key_env: str | None = None
    tenant: str = DEFAULT_TENANT
    niches: tuple[str, ...] = ()  # none: every niche of the tenant
    allow: tuple[str, ...] = ()  # tools that are offered though they are not read-only

    @model_validator(mode="after")
    def _has_one_transport(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give either a command or a url")
        if (self.url and self.pass_env) or (self.command and self.api_key_env):
            raise ValueError("pass_env goes with a command, and api_key_env with a url")
        return self

    def serves(self, tenant: str, niche: str) -> bool:
        return tenant == self.tenant and (not self.niches or niche in self.niches)
