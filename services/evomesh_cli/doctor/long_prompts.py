"""Finds a server that cuts a long prompt without saying so, by the tokens that it counts."""

import asyncio
import random

from evomesh.config.endpoint import OPENAI_URL, Endpoint
from evomesh.llm.client import ModelClient
from evomesh.llm.types import Call, EndpointError, Message, ReplyError
from evomesh_cli.doctor.finding import DoctorFinding, note, ok, wrong

CHECK = "long prompts"
WORDS = 6000  # each is at least one token, and Ollama's usual context is 4,096
WAIT_SECONDS = 120
_VOCABULARY = ("red", "blue", "green", "black", "white", "dog", "cat", "house", "water", "tree")


async def check_long_prompts(endpoint: Endpoint) -> DoctorFinding:
    who = f"Model '{endpoint.name}'"
    if endpoint.address.rstrip("/") == OPENAI_URL:
        return ok(CHECK, f"{who} is not tried: OpenAI refuses a prompt that is too long.")
    # New each time, since some servers do not count what they have cached.
    prompt = " ".join(random.choices(_VOCABULARY, k=WORDS)) + "\nReply with only: OK"
    client, refusal = ModelClient(endpoint), ""
    calls: list[Call] = []
    try:
        async with asyncio.timeout(WAIT_SECONDS):
            await client.ask(
                [Message(role="user", content=prompt)], str, max_tokens=16, calls=calls
            )
    except TimeoutError:
        return note(CHECK, f"Unknown: {who} did not read {WORDS:,} words in {WAIT_SECONDS} s.")
    except EndpointError as error:
        return wrong("model", str(error))
    except ReplyError as error:  # a reply that ran out of tokens has still been counted
        refusal = str(error)
    finally:
        await client.close()
    if not calls:
        return note(CHECK, f"A prompt of {WORDS:,} words is refused, and not cut. {refusal}")
    counted = calls[0].tokens
    if counted.estimated:
        return note(CHECK, f"Unknown: {who} reports no usage. Check its server's context length.")
    if counted.prompt < 0.9 * WORDS:
        return wrong(
            CHECK,
            f"{who} read only {counted.prompt:,} tokens of a prompt of {WORDS:,} words and "
            "reported no error, so agents would lose instructions and lessons: give it a larger "
            "context (for Ollama, start it with OLLAMA_CONTEXT_LENGTH=16384).",
        )
    return ok(CHECK, f"{who} read all of a prompt of {WORDS:,} words.")
