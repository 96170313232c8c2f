"""The converted model on the real llama.cpp. The first run downloads both."""

import json
import subprocess

import openai
import pytest

from evomesh_launcher.local_model import embedded
from tests.support.pools import free_port

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    command = embedded.prepare(None)
    key_file = tmp_path_factory.mktemp("embedded") / "key"
    key_file.write_text("secret")
    port = free_port()
    command += ["--host", "127.0.0.1", "--port", str(port), "--api-key-file", key_file]
    command += ["--threads", "1"]  # two would spin, waiting for a core that other tests hold
    with (
        subprocess.Popen(command, stderr=subprocess.DEVNULL) as server,
        # The client's retries wait for the model to load.
        openai.OpenAI(
            base_url=f"http://127.0.0.1:{port}/v1", api_key="secret", max_retries=10
        ) as client,
    ):
        try:
            yield client
        finally:
            server.kill()


def ask(client, question, system="Be brief.", **options):
    messages = [{"role": "system", "content": system}, {"role": "user", "content": question}]
    return client.chat.completions.create(
        model="embedded", messages=messages, temperature=0, max_tokens=40, **options
    )


def test_converted_model_answers_sensibly_and_stops(client):
    (choice,) = ask(client, "What is the capital of France?").choices
    assert "Paris" in choice.message.content
    assert choice.finish_reason == "stop"


def test_reply_is_held_to_a_schema(client):
    schema = {
        "type": "object",
        "properties": {"answer": {"enum": ["quince"]}},
        "required": ["answer"],
        "additionalProperties": False,
    }
    wanted = {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}
    reply = ask(client, "Say hello.", response_format=wanted)
    assert json.loads(reply.choices[0].message.content) == {"answer": "quince"}


def test_fixed_prefix_is_read_once_even_after_another_prompt(client):
    fixed = "Answer with one word and nothing else. " * 8
    ask(client, "Name a colour.", system=fixed)
    ask(client, "Say hello.")
    usage = ask(client, "Name a fruit.", system=fixed).usage
    assert usage.prompt_tokens_details.cached_tokens > usage.prompt_tokens / 2
