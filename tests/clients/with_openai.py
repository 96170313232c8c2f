"""The official client, on both APIs."""

import json

import openai
from orders import GREETING, ORDER, QUESTION, STATUS, Order, get_order

client = openai.OpenAI()
ask = {"model": "gpt-4o", "messages": [{"role": "user", "content": QUESTION}]}
tool = openai.pydantic_function_tool(Order, name="get_order")

assert client.chat.completions.create(**ask).choices[0].message.content == GREETING
parsed = client.chat.completions.parse(**ask, response_format=Order)
assert parsed.choices[0].message.parsed == ORDER

with client.chat.completions.stream(**ask, tools=[tool]) as stream:
    message = stream.get_final_completion().choices[0].message
[call] = message.tool_calls
result = get_order(**json.loads(call.function.arguments))
ask["messages"] += [message, {"role": "tool", "tool_call_id": call.id, "content": result}]
assert STATUS in client.chat.completions.create(**ask, tools=[tool]).choices[0].message.content

ask = {"model": "gpt-5", "input": [{"role": "user", "content": QUESTION}]}
assert client.responses.create(**ask).output_text == GREETING
with client.responses.stream(**ask, text_format=Order) as stream:
    assert stream.get_final_response().output_parsed == ORDER

with client.responses.stream(**ask, tools=[tool]) as stream:
    [call] = stream.get_final_response().output
result = get_order(**json.loads(call.arguments))
ask["input"] += [call, {"type": "function_call_output", "call_id": call.call_id, "output": result}]
assert STATUS in client.responses.parse(**ask, tools=[tool]).output_text
