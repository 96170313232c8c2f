"""Checks the models that the user has named. No other is called."""

import asyncio
import os
from pathlib import Path
from urllib.parse import urlsplit

from evomesh.config.endpoint import Endpoint
from evomesh.config.settings import Settings
from evomesh.errors import UserError
from evomesh.identities import AGENTS
from evomesh.llm import error_messages
from evomesh.llm.preflight import check_seconds
from evomesh.llm.sending.transport import Connection
from evomesh.llm.types import EndpointError
from evomesh_cli.doctor.finding import DoctorFinding, note, ok, wrong
from evomesh_cli.doctor.long_prompts import check_long_prompts
from evomesh_launcher.preflight import problem_with

CONTAINER_FILES = (Path("/.dockerenv"), Path("/run/.containerenv"))
CONTAINER_VARIABLES = ("container", "KUBERNETES_SERVICE_HOST")
LOOPBACK = ("localhost", "127.0.0.1", "::1", "0.0.0.0")
UNNAMED = (
    "No model is named, so a very small embedded one answers, and no key is used. For real work, "
    "set EVOMESH_MODEL and OPENAI_BASE_URL."
)


async def check_models(settings: Settings) -> list[DoctorFinding]:
    if settings.embedded:
        return [note("model", UNNAMED)]
    try:
        endpoints = settings.endpoints(AGENTS)
    except UserError as error:
        return [wrong("model", str(error))]
    # One at a time: several may share a server, which would swap them in and out of its memory.
    return [finding for endpoint in endpoints for finding in await _check_model(endpoint)]


async def check_embedding(settings: Settings) -> list[DoctorFinding]:
    endpoint = settings.embedding
    if endpoint is None or not settings.learning:
        return []
    if settings.gateway_url and endpoint.api_key_env and endpoint.api_key_env not in os.environ:
        return [note("embedding", "Not checked: only the memory service holds its key.")]
    who = f"The embedding model '{endpoint.model}' at {endpoint.address}"
    connection = Connection(endpoint)
    try:
        async with asyncio.timeout(check_seconds(endpoint)):
            rows = await connection.embeddings(["Hi"])
    except EndpointError as error:
        return [wrong("embedding", str(error))]
    except TimeoutError:
        return [wrong("embedding", f"{who} gave no reply in time: see its server's log.")]
    finally:
        await connection.close()
    if isinstance(rows, list):
        return [ok("embedding", f"{who} answers.")]
    if rows.status is None:
        problem = str(error_messages.endpoint_fault(endpoint, rows))
        return [wrong("embedding", problem), *await _check_container(endpoint)]
    advice = "correct base_url, model or the key under [embedding]"
    return [wrong("embedding", f"{who} gave no embeddings (HTTP {rows.status}): {advice}.")]


async def _check_model(endpoint: Endpoint) -> list[DoctorFinding]:
    if problem := await problem_with(endpoint):
        return [wrong("model", problem), *await _check_container(endpoint)]
    if endpoint.is_outside:
        role = "joins teams" if endpoint.read_only else "may change things, so it works alone"
        return [ok("model", f"The outside agent '{endpoint.name}' answers by A2A, and {role}.")]
    works = f"Model '{endpoint.name}' at {endpoint.address}: the address, key and name are right."
    return [ok("model", works), await check_long_prompts(endpoint)]


async def _check_container(endpoint: Endpoint) -> list[DoctorFinding]:
    """Warns that a container's localhost is not its host's.

    Only for an address where nothing listens: a container may share its host's network.
    """
    url = urlsplit(endpoint.base_url)
    if url.hostname not in LOOPBACK or not _in_container():
        return []
    try:
        port = url.port or (443 if url.scheme == "https" else 80)
        _, connection = await asyncio.wait_for(asyncio.open_connection(url.hostname, port), 4)
    except OSError:
        advice = (
            f"This is a container, where {url.hostname} is the container itself: for a server on "
            f"the host, use host.docker.internal:{port}, and on Linux have that server listen on "
            "Docker's bridge, usually 172.17.0.1."
        )
        return [wrong("container", advice)]
    connection.close()
    return []


def _in_container() -> bool:
    has_file = any(file.exists() for file in CONTAINER_FILES)
    return has_file or any(name in os.environ for name in CONTAINER_VARIABLES)
