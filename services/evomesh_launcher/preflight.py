"""What is checked before any process starts or any task is sent."""

import asyncio

from evomesh.config.endpoint import Endpoint
from evomesh.config.settings import Settings
from evomesh.errors import UserError
from evomesh.identities import AGENTS
from evomesh.llm.types import EndpointError
from evomesh.local_files.cache_dir import announce


async def check_models(settings: Settings) -> None:
    """Checks the models. One that works is enough to start with."""
    in_use = [e for e in settings.endpoints(AGENTS) if settings.founders()[e.name]]
    problems = list(filter(None, await asyncio.gather(*map(problem_with, in_use))))
    if len(problems) == len(in_use):
        raise UserError("\n".join(problems))
    for problem in problems:
        announce(f"{problem} The other models will do its share.")
    for endpoint in settings.endpoints(AGENTS):
        only_dreams = endpoint.name == settings.codream.model and endpoint not in in_use
        if only_dreams and (trouble := await problem_with(endpoint)):
            announce(f"{trouble} No lesson is dreamt until it works.")


async def problem_with(endpoint: Endpoint) -> str | None:
    from evomesh.llm.client import ModelClient  # slow to import

    client = ModelClient(endpoint)
    try:
        await client.check()
    except EndpointError as error:
        return str(error)
    finally:
        await client.close()
    return None
