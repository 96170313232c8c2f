from contextlib import AsyncExitStack

import pytest

from evomesh.config.endpoint import Endpoint
from evomesh.llm.client import ModelClient
from evomesh.llm.types import Message
from tests.support.scripted_model import ScriptedModel

QUESTION = (Message(role="user", content="What is 6 times 7?"),)


class Asker:
    """A client, the server it talks to, and the calls it has paid for."""

    def __init__(self, server, client):
        self.server, self.client, self.calls = server, client, []

    async def ask(self, messages=QUESTION, read=str, **options):
        return await self.client.ask(messages, read, calls=self.calls, **options)


@pytest.fixture
async def model():
    """`model(*replies, **settings)`: the last reply repeats, and a function is a script."""
    async with AsyncExitStack() as stack:

        def start(*replies, server_key=None, url="{url}", **settings):
            waiting = list(replies)

            def script(request):
                reply = waiting.pop(0) if len(waiting) > 1 else waiting[0]
                return reply(request) if callable(reply) else reply

            server = stack.enter_context(ScriptedModel(script, api_key=server_key))
            base_url = url.format(url=server.url, port=server.port)
            usual = {"name": "local", "model": "scripted", "base_url": base_url}
            client = ModelClient(Endpoint(**usual | settings))
            stack.push_async_callback(client.close)
            return Asker(server, client)

        yield start
