"""The addresses to which the gateway sends the feed of results."""

from pydantic import HttpUrl

from evomesh.config.method import Section
from evomesh.records import DEFAULT_TENANT
from evomesh.task import TenantName


class Receiver(Section):
    url: HttpUrl
    secret_env: str  # the variable that holds its signing secret, or several with spaces between
    tenant: TenantName = DEFAULT_TENANT
