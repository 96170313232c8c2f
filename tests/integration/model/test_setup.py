import traceback

import pytest
from pydantic import ValidationError

from evomesh.config.endpoint import Endpoint
from evomesh.config.proxy import proxy_for
from evomesh.errors import explain
from evomesh.llm.sending.transport import Connection
from evomesh.llm.types import EndpointError
from evomesh.telemetry.otlp import Exporter
from tests.support.collector import collector
from tests.support.pools import free_port
from tests.support.scripted_model import Raw, error
from tests.support.web_server import WebServer

KEY = "sk-secret-0123456789"


@pytest.fixture(autouse=True)
def local_key(monkeypatch):
    monkeypatch.setenv("LOCAL_KEY", KEY)


async def complaint_of(attempt):
    with pytest.raises(EndpointError) as caught:
        await attempt
    assert "secret" not in "".join(traceback.format_exception(caught.value))
    sentence = str(caught.value)
    assert sentence.endswith(".")
    assert ". " not in sentence
    return sentence


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({"server_key": "other", "api_key_env": "LOCAL_KEY"}, "refused the API key in LOCAL_KEY"),
        ({"server_key": KEY}, "set api_key_env"),
        ({"api_key_env": "UNSET_KEY"}, "UNSET_KEY is not set"),
        ({"api_key_env": "gsk_secret0123456789abcdefgh"}, "api_key_env names is not set"),
        ({"api_key_file": "no-such-key"}, "no-such-key cannot be read"),
        ({"headers": {"api-key": "${UNSET_KEY}"}}, "UNSET_KEY for its header api-key"),
        ({"server_key": KEY, "headers": {"api-key": "x"}}, "API key in its headers"),
        ({"model": "scriptde"}, "no model named 'scriptde'"),
        ({"url": "http://me:secret@127.0.0.1:{port}?key=secret"}, "usually ends in /v1"),
    ],
)
async def test_wrong_setting_gets_one_sentence_that_names_it(model, settings, advice):
    local = model("42", **settings)
    assert advice in await complaint_of(local.client.check())
    assert advice in await complaint_of(local.ask())
    assert local.calls == []


async def test_dead_endpoint_gets_one_sentence(model, monkeypatch):
    monkeypatch.setattr("evomesh.llm.sending.retry.OUTAGE_SECONDS", 0.3)
    local = model("42", url=f"http://me:secret@127.0.0.1:{free_port()}/v1")
    assert "cannot be reached" in await complaint_of(local.client.check())
    assert "cannot be reached" in await complaint_of(local.ask())


async def test_echoed_key_is_hidden(model):
    local = model(error(400, f"Bad tenant.\nSee {KEY}."), api_key_env="LOCAL_KEY")
    assert "Bad tenant; See [hidden]" in await complaint_of(local.ask())


async def test_key_that_no_header_can_hold_is_refused(model, monkeypatch):
    monkeypatch.setenv("LOCAL_KEY", "secret\nsecond line")
    assert "characters" in await complaint_of(model("42", api_key_env="LOCAL_KEY").ask())


async def test_redirect_is_not_followed(model):
    elsewhere = model("42").server
    local = model(Raw(307, "", {"Location": f"{elsewhere.url}/chat/completions"}))
    assert "correct base_url" in await complaint_of(local.ask())
    assert elsewhere.requests == []


async def test_each_endpoint_gets_its_own_key_and_nothing_from_the_environment(model, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "ambient")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Token: ambient\nAuthorization: ambient")
    keyless, keyed = model("42"), model("42", api_key_env="LOCAL_KEY")
    for local, authorization in ((keyless, None), (keyed, f"Bearer {KEY}")):
        await local.ask()
        [request] = local.server.requests
        assert request.headers.get("authorization") == authorization
        assert "ambient" not in str(request)


async def test_replaced_key_file_is_used_at_once(model, tmp_path):
    file = tmp_path / "key"
    file.write_text("old\n")
    local = model("42", server_key=KEY, api_key_file=file)
    assert str(file) in await complaint_of(local.ask())
    file.write_text(f"{KEY}\n")
    assert await local.ask() == "42"


async def test_login_and_query_in_the_address_are_sent(model):
    local = model("42", url="http://me:pw@127.0.0.1:{port}/v1/?api-version=1")
    await local.ask()
    [request] = local.server.requests
    assert request.path == "/v1/chat/completions?api-version=1"
    assert request.headers["authorization"] == "Basic bWU6cHc="


async def test_local_server_is_not_reached_through_a_proxy(model, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{model('proxied').server.port}")
    monkeypatch.setenv("no_proxy", "")
    assert await model("42").ask() == "42"


@pytest.mark.parametrize("settings", [{}, {"server_key": KEY, "api_key_env": "LOCAL_KEY"}])
async def test_check_spends_nothing_where_the_list_settles_it(model, settings):
    local = model("42", **settings)
    await local.client.check()
    assert local.server.requests == []


@pytest.mark.parametrize(
    "listing", [Raw(404), Raw(403), Raw(200, {"data": None}), Raw(200, {"data": [{"id": "x"}]})]
)
async def test_check_makes_one_small_call_where_it_does_not(model, listing):
    local = model("42")
    local.server.listing = lambda: listing
    await local.client.check()
    assert [request.body["max_tokens"] for request in local.server.requests] == [16]


async def test_check_does_not_take_a_public_list_as_proof_of_the_key(model):
    local = model(error(401, "Invalid API Key"), api_key_env="LOCAL_KEY")
    assert "refused the API key" in await complaint_of(local.client.check())


async def test_check_names_the_models_that_are_served(model):
    assert "(scripted)" in await complaint_of(model("42", model="other").client.check())


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"base_url": "http://me:secret/v1"}, "needs a host"),
        ({"api_key_env": KEY}, "not the key itself"),
        ({"api_key_env": "A", "api_key_file": "b"}, "not both"),
        ({"headers": {"api-key": "secret\nmore"}}, "characters"),
        ({"headers": {"api-key": "secret$"}}, "a dollar as $$"),
        ({"extra_body": {"stream": True}}, "cannot set stream"),
    ],
)
def test_entry_that_cannot_work_is_refused(settings, cause):
    with pytest.raises(ValidationError) as caught:
        Endpoint(name="local", model="any", **settings)
    assert cause in explain(caught.value)
    assert "secret" not in explain(caught.value)


async def test_headers_take_their_values_from_variables_and_stay_out_of_errors(model):
    headers = {"API-Key": "${LOCAL_KEY}", "anthropic-workspace-id": "w$$1"}
    local = model(error(400, f"No workspace for {KEY}"), headers=headers)
    assert "No workspace for [hidden]" in await complaint_of(local.ask())
    sent = local.server.requests[0].headers
    assert (sent["api-key"], sent["anthropic-workspace-id"]) == (KEY, "w$1")
    assert "authorization" not in sent


async def test_listing_and_embedding_get_nothing_from_the_environment(monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "ambient")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "authorization: ambient\nUser-Agent: ambient")
    with WebServer(lambda _: Raw(200, {"data": []})) as server:
        connection = Connection(Endpoint(name="e", model="e", base_url=server.url))
        await connection.models()
        await connection.embeddings([])
        await connection.close()
    assert len(server.requests) == 2
    assert not any("authorization" in r.headers or "ambient" in str(r) for r in server.requests)


@pytest.mark.parametrize(
    ("host", "proxied"),
    [
        ("model:8421", False),
        ("host.docker.internal:11434", False),
        ("127.0.0.2", False),
        ("[::1]", False),
        ("models.example", True),
    ],
)
def test_proxy_is_only_for_the_way_out(monkeypatch, host, proxied):
    monkeypatch.setenv("http_proxy", "proxy.example:3128")
    monkeypatch.setenv("no_proxy", "")
    assert proxy_for(f"http://{host}/v1") == ("http://proxy.example:3128" if proxied else None)


async def test_call_goes_through_the_proxy(model, monkeypatch):
    proxy = model("proxied").server
    monkeypatch.setattr("evomesh.config.proxy._is_local", lambda _: False)
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{proxy.port}")
    monkeypatch.setenv("no_proxy", "")
    assert await model("direct").ask() == "proxied"


def test_traces_reach_a_local_collector_past_the_proxy(model, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{model('proxied').server.port}")
    monkeypatch.setenv("no_proxy", "")
    with collector() as received:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", received.url)
        exporter = Exporter("agents")
        exporter.root("task", (1, 1), 0, {})
        exporter.close()
    assert [span.name for span in received.spans] == ["task"]
