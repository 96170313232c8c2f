"""pydantic-ai, on both APIs."""

from orders import GREETING, ORDER, QUESTION, STATUS, Order, get_order
from pydantic_ai import Agent

for model in ("openai:gpt-5", "openai-chat:gpt-4o"):
    assert Agent(model).run_sync(QUESTION).output == GREETING
    assert Agent(model).run_stream_sync(QUESTION).get_output() == GREETING
    assert Agent(model, output_type=Order).run_sync(QUESTION).output == ORDER
    assert STATUS in Agent(model, tools=[get_order]).run_sync(QUESTION).output
