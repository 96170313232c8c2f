"""instructor, whose default way to structured output is a tool that must be called."""

import instructor
from orders import GREETING, ORDER, QUESTION, Order

messages = [{"role": "user", "content": QUESTION}]
client = instructor.from_provider("openai/gpt-4o")
assert client.create(messages=messages, response_model=None).choices[0].message.content == GREETING
assert client.create(messages=messages, response_model=Order).number == ORDER.number

for mode in (instructor.Mode.JSON_SCHEMA, instructor.Mode.RESPONSES_TOOLS):
    client = instructor.from_provider("openai/gpt-4o", mode=mode)
    assert client.create(messages=messages, response_model=Order).number == ORDER.number
