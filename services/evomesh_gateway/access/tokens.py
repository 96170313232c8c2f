"""Makes, finds and revokes tokens. Each request reads Redis, so every replica agrees at once."""

import hmac
import secrets
import time

from redis.asyncio.client import Pipeline

from evomesh.api.tokens import IssuedToken, NewToken, RestoredTokens, TokenView
from evomesh.backups import BackupHeader
from evomesh.bus import subjects
from evomesh.bus.consumer import UNANSWERED
from evomesh.bus.nkeys import new_seed, public_key
from evomesh.config.paths import TOKEN
from evomesh.errors import Conflict, NotFound, Unavailable
from evomesh.messages.admin import Ping
from evomesh.records import DEFAULT_TENANT
from evomesh.runtime.service import Service
from evomesh.storage import store
from evomesh.storage.tokens import BUS_KEYS, REVOKED, TOKENS, read_tokens
from evomesh.text import sha256_hex

HOME_TOKEN = TokenView(name="admin", role="admin", tenant=None, bus=False, created=0)
BUS_SENDER = "bus"  # the broker vouches for a message's tenant, but not for which key sent it
TOKEN_PREFIX = "evm_"  # lets secret scanners know a token


class TokenStore:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._home_secret = service.secret(TOKEN).encode()

    async def find(self, secret: str) -> TokenView | None:
        """Finds a secret's token. The home's own needs no Redis, so it works in an outage."""
        if hmac.compare_digest(secret.encode(), self._home_secret):
            return HOME_TOKEN
        if not secret.startswith(TOKEN_PREFIX):
            return None
        return await TOKENS.get(self._service.redis, sha256_hex(secret))

    async def create(self, new: NewToken) -> IssuedToken:
        """Makes a token. Its secret is random and long, so a fast hash without salt is enough."""
        redis, table = self._service.redis, BUS_KEYS if new.bus else TOKENS
        secret = new_seed() if new.bus else TOKEN_PREFIX + secrets.token_hex()
        tenant = new.tenant or (None if new.role == "admin" else DEFAULT_TENANT)
        token = TokenView(**dict(new) | {"tenant": tenant}, created=time.time())

        async def add(transaction: Pipeline) -> None:
            taken = (HOME_TOKEN.name, BUS_SENDER, *(one.name for one in await read_tokens(redis)))
            if new.name in taken:
                raise Conflict(f"name: {new.name!r} is taken; choose another")
            store.begin_writes(transaction)
            table.put(transaction, {public_key(secret) if new.bus else sha256_hex(secret): token})

        await store.transact(redis, add, TOKENS.key, BUS_KEYS.key)
        if new.bus and not await self._broker_has_followed():
            await self._remove(new.name)
            raise Unavailable("No key was made, since the meta_sag service does not answer.")
        return IssuedToken(**dict(token), secret=secret)

    async def revoke(self, name: str) -> TokenView:
        token = await self._remove(name)
        if token.bus and not await self._broker_has_followed():
            raise Unavailable("The key is revoked, but works until the meta_sag service is back.")
        return token

    async def restore(self, backup: BackupHeader) -> RestoredTokens:
        """Takes a backup's that are not revoked, in place of any that have the same names."""
        redis, theirs = self._service.redis, backup.tokens | backup.bus_keys

        async def take(transaction: Pipeline) -> RestoredTokens:
            revoked = await REVOKED.all(redis) | backup.revoked
            live = {field: token for field, token in theirs.items() if field not in revoked}
            names = {token.name for token in live.values()}
            here = {table: await table.all(redis) for table in (TOKENS, BUS_KEYS)}
            store.begin_writes(transaction)
            for table, rows in ((TOKENS, backup.tokens), (BUS_KEYS, backup.bus_keys)):
                replaced = (field for field, token in here[table].items() if token.name in names)
                table.remove(transaction, (*replaced, *backup.revoked))
                table.put(transaction, {field: rows[field] for field in rows.keys() & live})
            REVOKED.put(transaction, backup.revoked)
            refused = tuple(token for field, token in theirs.items() if field in revoked)
            return RestoredTokens(tokens=tuple(live.values()), revoked=refused)

        restored = await store.transact(redis, take, TOKENS.key, BUS_KEYS.key, REVOKED.key)
        await self._broker_has_followed()  # or it will, once meta_sag is back
        return restored

    async def _remove(self, name: str) -> TokenView:
        for table in (TOKENS, BUS_KEYS):
            for field, token in (await table.all(self._service.redis)).items():
                if token.name == name:
                    async with self._service.redis.pipeline() as transaction:
                        table.remove(transaction, [field])
                        REVOKED.put(transaction, {field: token})
                        await transaction.execute()
                    return token
        raise NotFound(f"No token is named {name[:64]!r}; `evomesh token list` shows them.")

    async def _broker_has_followed(self) -> bool:
        try:
            await self._service.bus.ask(subjects.ADMIT_KEYS, Ping(), seconds=20)
        except UNANSWERED:
            return False
        return True
