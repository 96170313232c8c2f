"""Who gets in: the holder of the dashboard's own key, or of a token that may review."""

import hmac
import re
from dataclasses import dataclass, field

from evomesh.api.tokens import Caller
from evomesh.client import Client
from evomesh.errors import UserError
from evomesh.records import DEFAULT_TENANT
from evomesh.task import TENANT_PATTERN
from evomesh_dashboard.gateway import Gateway

UNKNOWN = "That link or token does not sign in. It may be an old one."


@dataclass(frozen=True)
class SignIn:
    url: str
    key: str = field(repr=False)
    operator_token: str = field(repr=False)  # only the key's holder gets its rights

    async def connect(self, secret: str, tenant: str) -> Gateway:
        """Refuses with UserError. `tenant` is the operator's choice; a token has its own."""
        if not re.fullmatch(r"\w{1,200}", secret, re.ASCII):
            raise UserError(UNKNOWN)
        if hmac.compare_digest(secret, self.key):  # it works while the gateway is down
            secret = self.operator_token
            caller = Caller(name="admin", role="admin", tenant=DEFAULT_TENANT, operator=True)
        else:
            caller = await self._holder_of(secret)
        if caller.role == "app":
            raise UserError("That is an app's token. Signing in needs the role review or admin.")
        if caller.operator and re.fullmatch(TENANT_PATTERN, tenant):
            caller = caller.replace(tenant=tenant)
        return Gateway(self.url, secret, caller)

    async def _holder_of(self, token: str) -> Caller:
        async with Client(self.url, token) as client:
            try:
                return await client.me()
            except UserError as refusal:
                raise UserError(UNKNOWN) from refusal
