"""What the HTTP API shows and takes of tokens."""

from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from evomesh.data import Data
from evomesh.task import TenantName

TokenRole = Literal["app", "review", "admin"]  # each may do all that those before it may


class NewToken(Data):
    model_config = ConfigDict(extra="forbid")

    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.@-]{0,63}$")]
    role: TokenRole
    tenant: TenantName | None = None  # None: the default one, or for an admin all of them
    bus: bool = False  # a key for the bus, in place of a token for HTTP

    @model_validator(mode="after")
    def _bus_serves_apps(self) -> Self:
        if self.bus and self.role != "app":
            raise ValueError("a bus key sends tasks and feedback, so its role must be app")
        return self


class TokenView(Data):
    name: str
    role: TokenRole
    tenant: str | None  # None: it is the operator's, for every tenant and for the pool itself
    bus: bool
    created: float


class IssuedToken(TokenView):
    secret: str  # shown this once, and stored only as a hash


class RestoredTokens(Data):
    """A backup's tokens and bus keys."""

    tokens: tuple[TokenView, ...]  # these work now
    revoked: tuple[TokenView, ...]  # these were revoked here, and stay so


class Caller(Data):
    """Who sent a request, and the tenant that it is for."""

    name: str  # the token's
    role: TokenRole
    tenant: str
    operator: bool  # an admin who is bound to no tenant
