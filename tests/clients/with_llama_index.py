"""LlamaIndex, on both APIs."""

import asyncio

from llama_index.core import PromptTemplate
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.llms.openai import OpenAI, OpenAIResponses
from orders import GREETING, ORDER, QUESTION, STATUS, Order, get_order


async def main():
    for llm in (OpenAI(), OpenAIResponses()):
        assert llm.complete(QUESTION).text == GREETING
        assert llm.structured_predict(Order, PromptTemplate(QUESTION)) == ORDER
        assert STATUS in str(await FunctionAgent(llm=llm, tools=[get_order]).run(QUESTION))


asyncio.run(main())
