"""The certificates for a `tls://` broker and a `rediss://` store."""

import ssl
from functools import cached_property

from pydantic import FilePath

from evomesh.config.method import Section
from evomesh.errors import UserError


class Tls(Section):
    ca: FilePath | None = None  # else the system's authorities
    cert: FilePath | None = None  # for servers that verify their clients
    key: FilePath | None = None

    @cached_property
    def context(self) -> ssl.SSLContext:
        try:
            context = ssl.create_default_context(cafile=self.ca)
            if self.cert:
                context.load_cert_chain(self.cert, self.key)
        except OSError as error:
            raise UserError(f"Cannot use the files in the [tls] settings: {error}.") from error
        return context
