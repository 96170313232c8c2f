"""LangChain, on both APIs."""

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from orders import GREETING, ORDER, QUESTION, STATUS, Order, get_order

for model in (ChatOpenAI(model="gpt-4o"), ChatOpenAI(model="gpt-5", use_responses_api=True)):
    assert model.invoke(QUESTION).text == GREETING
    assert "".join(chunk.text for chunk in model.stream(QUESTION)) == GREETING
    assert model.with_structured_output(Order).invoke(QUESTION) == ORDER
    state = create_agent(model, [get_order]).invoke({"messages": [QUESTION]})
    assert STATUS in state["messages"][-1].text
