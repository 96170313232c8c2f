"""A pydantic-ai agent, served by A2A. docs/models.md has it work in the pool.

pip install "pydantic-ai-slim[openai]" "a2a-sdk[http-server]" uvicorn
python outside_agent.py openai-chat:gpt-4.1-mini 9100
"""

import sys

import uvicorn
from a2a.helpers import new_text_message
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore
from a2a.types import AgentCapabilities, AgentCard, AgentInterface
from pydantic_ai import Agent
from starlette.applications import Starlette

MODEL, PORT = sys.argv[1], int(sys.argv[2])
ORDERS = {1041: "delivered", 1042: "shipped", 1043: "being packed"}

agent = Agent(MODEL, instructions="Look an order up before you say anything about it.")


@agent.tool_plain
def order_status(number: int) -> str:
    """Look up an order's status."""
    return ORDERS.get(number, "There is no such order.")


class Executor(AgentExecutor):
    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        # The text holds the pool's lessons and cases. context.message.metadata holds task_id.
        result = await agent.run(context.get_user_input())
        await event_queue.enqueue_event(new_text_message(result.output))

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        """It keeps no task, so there is none to cancel."""


card = AgentCard(
    name="orders",
    description="Answers questions about orders.",
    version="1",
    capabilities=AgentCapabilities(),
    supported_interfaces=[
        AgentInterface(
            url=f"http://127.0.0.1:{PORT}/", protocol_binding="JSONRPC", protocol_version="1.0"
        )
    ],
)
handler = DefaultRequestHandler(Executor(), InMemoryTaskStore(), card)
routes = [*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/")]
uvicorn.run(Starlette(routes=routes), port=PORT, log_level="warning")
